// What can be known about the app without a phone. Nothing here ships.
plugins { id("org.jetbrains.kotlin.jvm") }

sourceSets.main { java.setSrcDirs(listOf("../sdk/src/main/java")).include("ApiLevels.java") }

val engine = configurations.create("engine") { isTransitive = false }

dependencies {
    listOf(":schema", ":relay", ":measure", ":inspect", ":store", ":study").forEach { engine(project(it)) }
    implementation(libs.asm)
    implementation(libs.android.r8) { isTransitive = false }
    testImplementation(libs.android.apksig)
    testImplementation(libs.android.bundletool)
    // The plugin holds profgen, which reads baseline profiles.
    testImplementation(libs.android.plugin) { isTransitive = false }
    testImplementation(libs.commons.compress)
    testImplementation(libs.protobuf)
    testCompileOnly(libs.guava)
}

tasks.register<JavaExec>("checkAndroidApi") {
    description = "Fails if a module that the app shares with Linux uses an API that Android 10 lacks."
    val jars: FileCollection = engine
    inputs.files(jars)
    outputs.upToDateWhen { true }
    classpath = sourceSets.main.get().runtimeClasspath
    mainClass = "org.pingless.checks.ApiCheckKt"
    argumentProviders.add(CommandLineArgumentProvider { listOf(libs.versions.minSdk.get()) + jars.map { it.path } })
}

tasks.test {
    filter.excludeTestsMatching("*PackagesTest")
    val relay = engine.filter { it.name.startsWith("relay") }
    inputs.files(relay)
    jvmArgumentProviders.add(CommandLineArgumentProvider { listOf("-Drelay=${relay.singleFile}") })
    systemProperty("zig", rootDir.resolveSibling("build/tools/cross/bin/zig"))
}

tasks.register<Test>("testPackages") {
    description = "Builds the release APK and bundle, and checks them."
    dependsOn(":android:assembleRelease", ":android:bundleRelease")
    testClassesDirs = sourceSets.test.get().output.classesDirs
    classpath = sourceSets.test.get().runtimeClasspath
    filter.includeTestsMatching("*PackagesTest")
    val packages = mapOf(
        "apk" to "apk/release/android-release.apk",
        "aab" to "bundle/release/android-release.aab",
        "mapping" to "mapping/release/mapping.txt",
    ).mapValues { file("../build/outputs/${it.value}") }
    inputs.files(packages.values)
    systemProperties(packages + ("root" to rootDir.parent))
}
