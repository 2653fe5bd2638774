plugins { id("org.jetbrains.kotlin.jvm") }

dependencies {
    api(project(":measure"))
    implementation(libs.aho.corasick)
    implementation(libs.bouncycastle)
    implementation(libs.brotli)
    implementation(libs.moshi)
    // Netty 4.1 needs nothing that Android lacks, and none of its native parts is used.
    implementation(libs.netty.http2)
    testRuntimeOnly(libs.slf4j.nop)
}

apply(from = rootProject.file("gradle/fuzz.gradle.kts"))

// Jazzer's check of `Unsafe` crashes on the way in which Netty probes for it.
tasks.withType<JavaExec>().configureEach { systemProperty("io.netty.noUnsafe", "true") }
