// `fuzz` runs each test class named *Fuzzer under Jazzer, for -PfuzzSeconds each. A finding fails the task, and its
// input is left in build/fuzz/NAME/ beside the corpus.

val jazzer = configurations.create("jazzer")
dependencies.add(jazzer.name, the<VersionCatalogsExtension>().named("libs").findLibrary("jazzer").get())

val seconds = providers.gradleProperty("fuzzSeconds").getOrElse("60").toIntOrNull()
require(seconds != null && seconds > 0) { "fuzzSeconds must be a whole number above 0" }

val sources = file("src/test/kotlin")
val runs = fileTree(sources).matching { include("**/*Fuzzer.kt") }.sorted().map { source ->
    val target = source.toRelativeString(sources).removeSuffix(".kt").replace(File.separatorChar, '.')
    val folder = layout.buildDirectory.dir("fuzz/${source.nameWithoutExtension}").get().asFile
    tasks.register<JavaExec>("run${source.nameWithoutExtension}") {
        classpath = jazzer + project.the<SourceSetContainer>()["test"].runtimeClasspath
        mainClass = "com.code_intelligence.jazzer.Jazzer"
        workingDir = folder
        maxHeapSize = "512m"
        args("--target_class=$target", "--instrumentation_includes=org.pingless.**:org.xbill.**")
        args("-max_total_time=$seconds", "-timeout=60", "-verbosity=0", "-print_final_stats=1", "corpus")
        doFirst { folder.resolve("corpus").mkdirs() }
    }
}

tasks.register("fuzz") {
    group = "verification"
    description = "Runs the coverage-guided fuzzers."
    dependsOn(runs)
}
