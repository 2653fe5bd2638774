plugins { id("org.jetbrains.kotlin.jvm") }

dependencies {
    api(project(":relay"))
    api(project(":schema"))
    implementation(libs.dnsjava)
    testRuntimeOnly(libs.slf4j.nop)
}

apply(from = rootProject.file("gradle/fields.gradle.kts"))
apply(from = rootProject.file("gradle/fuzz.gradle.kts"))
