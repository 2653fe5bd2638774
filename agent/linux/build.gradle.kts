plugins {
    id("org.jetbrains.kotlin.jvm")
    application
}

application {
    applicationName = "pingless-agent"
    mainClass = "org.pingless.linux.cli.MainKt"
}

dependencies {
    implementation(project(":inspect"))
    implementation(project(":study"))
    implementation(libs.clikt)
    implementation(libs.jackson.toml)
    implementation(libs.jna)
    implementation(libs.linux.conscrypt)
    implementation(libs.moshi)
    implementation(libs.picnic)
    implementation(libs.sqldelight.sqlite)
    runtimeOnly(libs.slf4j.nop)
}

tasks.jar { manifest.attributes("Implementation-Version" to project.version) }
