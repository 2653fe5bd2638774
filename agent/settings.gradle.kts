dependencyResolutionManagement {
    repositories {
        mavenCentral()
    }
}

rootProject.name = "pingless-agent"
include("schema", "relay", "measure", "study", "linux", "lab")
