dependencyResolutionManagement {
    repositories {
        mavenCentral()
        google { content { includeGroupByRegex("(androidx|com\\.android|com\\.google)(\\..*)?") } }
    }
}

rootProject.name = "pingless-agent"
include("schema", "generator", "relay", "measure", "inspect", "store", "study", "linux", "lab")
project(":lab").projectDir = file("../lab")

// tools/android.sh asks for the app. Nothing else needs an Android SDK.
if (providers.gradleProperty("withAndroid").isPresent) {
    include("android", "android-checks", "platforms-host")
    project(":platforms-host").projectDir = file("../platforms/host")
    project(":android-checks").projectDir = file("android/checks")
}
