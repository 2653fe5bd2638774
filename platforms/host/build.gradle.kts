// Programs that host the engine on ART and on ARM, for `make test-platforms`. Nothing here ships.
plugins { id("org.jetbrains.kotlin.jvm") }

fun jarsOf(dependency: Provider<MinimalExternalModuleDependency>) =
    configurations.detachedConfiguration(dependencies.create(dependency.get())).setTransitive(false)

val engine = configurations.create("engine") {
    attributes.attribute(Usage.USAGE_ATTRIBUTE, objects.named(Usage.JAVA_RUNTIME))
}
val inspect = configurations.create("inspect") {
    attributes.attribute(Usage.USAGE_ATTRIBUTE, objects.named(Usage.JAVA_RUNTIME))
}
val lab = configurations.create("lab") { isTransitive = false }
val r8 = jarsOf(libs.android.r8)
val conscrypt = jarsOf(libs.conscrypt)

configurations.implementation { extendsFrom(engine) }

dependencies {
    engine(project(":study"))
    engine(libs.jna)
    engine(libs.slf4j.nop)
    inspect(project(":inspect"))
    inspect(libs.jna)
    inspect(libs.slf4j.nop)
    compileOnly(project(":inspect"))
    lab(project(":lab"))
    implementation(libs.gson)
    implementation(libs.sqldelight.sqlite)
}

tasks.jar {
    dependsOn(lab)
    from({ zipTree(lab.singleFile) }) { include("org/pingless/lab/host/**") }
}

// On ART the engine and its libraries come from the APK, and only these from elsewhere.
val hostJars = files(tasks.jar) + (configurations.runtimeClasspath.get() - engine)

fun JavaExec.runR8Tool(tool: String, output: String, arguments: () -> List<Any>) {
    val file = layout.buildDirectory.file(output).get().asFile
    outputs.file(file)
    outputs.cacheIf { true }
    classpath = r8
    mainClass = "com.android.tools.r8.$tool"
    jvmArgs("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
    inputs.files(hostJars, engine).withNormalizer(ClasspathNormalizer::class)
    val common = listOf("--lib", System.getProperty("java.home"), "--output", file)
    argumentProviders.add(CommandLineArgumentProvider { (common + arguments()).map(Any::toString) })
}

tasks.register<JavaExec>("keepRules") {
    description = "Writes the rules by which R8 leaves in the APK, under their own names, the members that hosts use."
    runR8Tool("tracereferences.TraceReferences", "keep-rules.pro") {
        // Libraries name optional classes that are in no jar.
        listOf("--keep-rules", "--map-diagnostics:MissingDefinitionsDiagnostic", "error", "none") +
            hostJars.flatMap { listOf("--source", it) } + engine.flatMap { listOf("--target", it) }
    }
    doLast {
        val rules = outputs.files.singleFile
        // No host reads annotations, and keeping Kotlin's would put its metadata into the APK.
        val needed = rules.readText().replace(Regex("-keep @interface [^}]*}\n"), "")
        // R8 would otherwise leave a kept class private to its package, and still move its subclasses out of there.
        rules.writeText(needed.replace("-keep ", "-keep,allowaccessmodification "))
    }
}

val dex = tasks.register<JavaExec>("dex") {
    inputs.files(conscrypt)
    runR8Tool("D8", "dex.jar") {
        listOf("--release", "--min-api", libs.versions.minSdk.get(), "--android-platform-build") +
            listOf("--map-diagnostics", "info", "none") +
            engine.flatMap { listOf("--classpath", it) } + hostJars + conscrypt
    }
}

// The study's APK must not hold `inspect`, so that module gets a dex of its own.
val inspectDex = tasks.register<JavaExec>("inspectDex") {
    inputs.files(inspect)
    runR8Tool("D8", "inspect.jar") {
        listOf("--release", "--min-api", libs.versions.minSdk.get(), "--map-diagnostics", "warning", "none") + inspect
    }
}

tasks.register<Sync>("install") {
    description = "Lays out build/platforms: the hosts as jars and as dex, and what ART is built with."
    into(rootDir.resolveSibling("build/platforms/gradle"))
    into("jvm") { from(tasks.jar, configurations.runtimeClasspath) }
    into("art") {
        from(dex, inspectDex)
        from({ zipTree(conscrypt.singleFile).matching { include("**/*linux-x86_64.so") }.files })
        // OkHttp offers HTTP/2 through Conscrypt only if it can read its version.
        from({ zipTree(conscrypt.singleFile) }) { include("org/conscrypt/conscrypt.properties") }
        includeEmptyDirs = false
    }
    into("tools") {
        from(r8) { rename { "builder.jar" } }
        from(jarsOf(libs.android.all10)) { rename { "android-all.jar" } }
    }
}
