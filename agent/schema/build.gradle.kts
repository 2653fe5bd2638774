// The Kotlin form of the repository's schema/ folder. This module has no source of its own.
plugins { id("org.jetbrains.kotlin.jvm") }

val wireCompiler = configurations.create("wireCompiler") {
    resolutionStrategy.dependencySubstitution {
        substitute(module("com.squareup.wire:wire-schema"))
            .using(module("com.squareup.wire:wire-schema-jvm:${libs.versions.wire.get()}"))
    }
}

dependencies {
    wireCompiler(libs.wire.compiler)
    api(libs.wire.grpc)
    api(libs.okhttp)
}

val generateProtos = tasks.register<JavaExec>("generateProtos") {
    val protos = rootDir.resolveSibling("schema")
    val generated = layout.buildDirectory.dir("generated/wire").get().asFile
    inputs.dir(protos.resolve("pingless"))
    outputs.dir(generated)
    classpath = wireCompiler
    mainClass = "com.squareup.wire.WireCompiler"
    args("--proto_path=$protos", "--kotlin_out=$generated")
    args("--kotlin_rpc_role=client", "--kotlin_rpc_call_style=blocking")
    logging.captureStandardOutput(LogLevel.INFO)
    doFirst { generated.deleteRecursively() }
}

kotlin {
    sourceSets.main { kotlin.srcDir(generateProtos) }
    compilerOptions.suppressWarnings = true
}
