import org.gradle.api.tasks.testing.logging.TestExceptionFormat

plugins {
    id("com.android.application")
    id("org.jetbrains.kotlin.plugin.compose")
}

fun environment(name: String) = providers.environmentVariable(name).orNull?.ifEmpty { null }

android {
    namespace = "org.pingless.android"
    compileSdk = 37
    defaultConfig {
        applicationId = "org.pingless"
        minSdk = libs.versions.minSdk.get().toInt()
        // From 37 on, the relay needs ACCESS_LOCAL_NETWORK for the LAN traffic that reaches it, such as a router's page.
        targetSdk = 36
        versionName = version.toString()
        // 1.2.3 becomes 1002003, so the code grows with every release, as Play demands.
        versionCode = version.toString().split('.').fold(0) { code, part -> code * 1000 + part.toInt() }
        ndk.abiFilters += listOf("arm64-v8a", "armeabi-v7a", "x86_64")
        testInstrumentationRunner = "androidx.test.runner.AndroidJUnitRunner"
    }
    buildTypes.named("release") {
        signingConfig = environment("PINGLESS_KEYSTORE")?.let { path ->
            fun required(name: String) = environment(name) ?: error("PINGLESS_KEYSTORE is set, so $name must be too.")
            signingConfigs.create("publisher") {
                storeFile = rootDir.parentFile.resolve(path)
                storePassword = required("PINGLESS_KEYSTORE_PASSWORD")
                keyAlias = required("PINGLESS_KEY_ALIAS")
                keyPassword = environment("PINGLESS_KEY_PASSWORD") ?: storePassword
            }
        } ?: signingConfigs.getByName("debug")
        isMinifyEnabled = true
        isShrinkResources = true
        proguardFiles(getDefaultProguardFile("proguard-android-optimize.txt"), "engine-rules.pro")
        // Keeps what platforms/host calls, so that the tests on ART run the very dex that is published.
        proguardFile("../../platforms/host/build/keep-rules.pro")
    }
    buildFeatures {
        buildConfig = true
        compose = true
    }
    compileOptions {
        sourceCompatibility = JavaVersion.VERSION_17
        targetCompatibility = JavaVersion.VERSION_17
    }
    lint {
        warningsAsErrors = true
        textReport = true
        // `make test` runs the whole of lint.
        checkReleaseBuilds = false
        // These report the passing of time, and would fail a commit that once passed.
        disable += listOf("AndroidGradlePluginVersion", "GradleDependency", "NewerVersionAvailable", "OldTargetApi")
    }
    // Descriptions for Java's module system and name service, which several libraries bring and Android never reads.
    packaging.resources.excludes += listOf("/META-INF/versions/**", "/META-INF/services/{java,sun}.net.spi.*")
    testOptions.unitTests.isIncludeAndroidResources = true
}

dependencies {
    implementation(project(":study"))
    implementation(platform(libs.compose.bom))
    implementation(libs.androidx.activity)
    implementation(libs.androidx.core)
    implementation(libs.androidx.lifecycle.compose)
    implementation(libs.androidx.work)
    implementation(libs.compose.material)
    implementation(libs.sqldelight.android)
    implementation(variantOf(libs.jna) { artifactType("aar") })
    // Only Play applies the baseline profile by itself.
    runtimeOnly(libs.androidx.profileinstaller)
    runtimeOnly(libs.slf4j.nop)
    debugImplementation(libs.compose.test.manifest)

    testImplementation(testFixtures(project(":study")))
    testImplementation(libs.androidx.test.junit)
    testImplementation(libs.androidx.work.testing)
    testImplementation(libs.compose.test)
    testImplementation(libs.junit)
    testImplementation(libs.kotlin.test)
    testImplementation(libs.robolectric)
    // The jar holds JNA's native half for the machine that runs the tests.
    testImplementation(libs.jna)

    androidTestImplementation(libs.androidx.test.junit)
    androidTestImplementation(libs.androidx.test.runner)
    androidTestImplementation(libs.kotlin.test)
}

tasks.named { it == "preReleaseBuild" }.configureEach {
    dependsOn(":android-checks:checkAndroidApi", ":platforms-host:keepRules")
}

// How the app's tests run. Classes named *LabTest need the lab, so `testLauncher` writes a script that starts them
// without Gradle or a network: build/robolectric [-Dkey=value...] CLASS
// This cannot be a script of its own: Android lint crashes on one that is applied.

// Robolectric would fetch these by itself. Each has a configuration, since one holds only one version of a module.
val frameworks = listOf("robolectric-android10", "robolectric-android16").associate { name ->
    val library = the<VersionCatalogsExtension>().named("libs").findLibrary(name).get().get()
    "${library.module}:${library.version}" to configurations.detachedConfiguration(dependencies.create(library))
}

val frameworkList = layout.buildDirectory.file("robolectric-deps.properties").get().asFile

val listFrameworks = tasks.register<WriteProperties>("listFrameworks") {
    destinationFile = frameworkList
    frameworks.forEach { (coordinates, jar) -> property(coordinates, provider { jar.singleFile.path }) }
}

val java25 = the<JavaToolchainService>().launcherFor { languageVersion = JavaLanguageVersion.of(25) }

val jvmOptions = listOf("java.io", "java.lang", "jdk.internal.access").map { "--add-opens=java.base/$it=ALL-UNNAMED" } +
    listOf("--enable-native-access=ALL-UNNAMED", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1") +
    listOf("-XX:ReservedCodeCacheSize=256m", "-Drobolectric-deps.properties=$frameworkList")

tasks.withType<Test>().configureEach {
    dependsOn(listFrameworks)
    javaLauncher = java25
    jvmArgs(jvmOptions)
    maxHeapSize = "1500m"
    systemProperties(providers.gradlePropertiesPrefixedBy("robolectric.").get())
    filter.excludeTestsMatching("*LabTest")
    testLogging.exceptionFormat = TestExceptionFormat.FULL
}

tasks.register("testLauncher") {
    val test = tasks.named<Test>("testDebugUnitTest").get()
    dependsOn(test.taskDependencies)
    doLast {
        fun quoted(word: Any) = "'" + word.toString().replace("'", "'\\''") + "'"
        val java = listOf(java25.get().executablePath, "-Xmx1500m") + jvmOptions + listOf("-cp", test.classpath.asPath)
        val command = java.joinToString(" ", transform = ::quoted)
        val script = frameworkList.resolveSibling("robolectric")
        script.writeText(
            """
            |#!/usr/bin/env bash
            |cd ${quoted(test.workingDir)} || exit
            |exec $command "${'$'}{@:1:$#-1}" org.junit.runner.JUnitCore "${'$'}{!#}"
            |
            """.trimMargin(),
        )
        script.setExecutable(true)
    }
}
