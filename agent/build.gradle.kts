import org.gradle.api.tasks.testing.logging.TestExceptionFormat
import org.jetbrains.kotlin.gradle.dsl.KotlinJvmProjectExtension

// Plugins are named by their artifacts: not every mirror has the marker that an id with a version needs.
buildscript {
    dependencies {
        classpath(libs.kotlin.plugin)
        classpath(libs.sqldelight.plugin)
        if (findProject(":android") != null) {
            classpath(libs.android.plugin)
            classpath(libs.compose.plugin)
        }
    }
    repositories {
        mavenCentral()
        if (findProject(":android") != null) google()
    }
}

plugins { base }

val testLibraries = listOf(libs.junit, libs.kotlin.test)

subprojects {
    pluginManager.withPlugin("org.jetbrains.kotlin.jvm") {
        configure<KotlinJvmProjectExtension> { jvmToolchain(17) }
        testLibraries.forEach { dependencies.add("testImplementation", it) }
        tasks.withType<Test>().configureEach { testLogging.exceptionFormat = TestExceptionFormat.FULL }
    }
}

val ktlint = configurations.create("ktlint") {
    attributes.attribute(Bundling.BUNDLING_ATTRIBUTE, objects.named(Bundling.SHADOWED))
}

dependencies { ktlint(libs.ktlint) }

fun registerKtlint(name: String, vararg options: String) = tasks.register<JavaExec>(name) {
    classpath = ktlint
    mainClass = "com.pinterest.ktlint.Main"
    jvmArgs("--add-opens=java.base/java.lang=ALL-UNNAMED", "-XX:TieredStopAtLevel=1")
    workingDir = rootDir.parentFile
    val folders = listOf("agent", "lab", "platforms")
    args(options.toList() + folders.flatMap { listOf("$it/**/*.kt", "$it/**/*.kts") } + "!**/build/**")
}

registerKtlint("ktlint")
registerKtlint("ktlintFormat", "--format")
