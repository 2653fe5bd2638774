// Adds to this module's sources what `:generator` writes for it from schema/fields.toml.

val generator = configurations.create("generator")
dependencies.add(generator.name, project(":generator"))

val generateFields = tasks.register<JavaExec>("generateFields") {
    val table = rootDir.resolveSibling("schema/fields.toml")
    val generated = layout.buildDirectory.dir("generated/fields").get().asFile
    inputs.file(table)
    outputs.dir(generated)
    classpath = generator
    mainClass = "org.pingless.generator.MainKt"
    jvmArgs("-XX:TieredStopAtLevel=1")
    args(table, project.name, generated)
}

(the<SourceSetContainer>()["main"].extensions["kotlin"] as SourceDirectorySet).srcDir(generateFields)
