plugins { id("org.jetbrains.kotlin.jvm") }

dependencies {
    api(project(":measure"))
}
