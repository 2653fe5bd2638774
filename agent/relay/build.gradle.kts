plugins { id("org.jetbrains.kotlin.jvm") }

dependencies {
    // Each host brings its own JNA: the AAR on Android, the jar on Linux.
    compileOnly(libs.jna)
    testImplementation(libs.jna)
}

apply(from = rootProject.file("gradle/fuzz.gradle.kts"))
