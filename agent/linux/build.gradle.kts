plugins { id("org.jetbrains.kotlin.jvm") }

dependencies {
    implementation(project(":study"))
    implementation(libs.jna)
    runtimeOnly(libs.slf4j.nop)
}
