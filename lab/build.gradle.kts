plugins {
    id("org.jetbrains.kotlin.jvm")
    application
}

dependencies {
    implementation(project(":relay"))
    implementation(project(":study"))
    implementation(libs.dnsjava)
    implementation(libs.gson)
    implementation(libs.jna)
    implementation(libs.sqldelight.sqlite)
    runtimeOnly(libs.slf4j.nop)
}

application {
    applicationName = "pingless-lab"
    mainClass = "org.pingless.lab.MainKt"
    applicationDefaultJvmArgs = listOf("-XX:-UsePerfData", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
}
