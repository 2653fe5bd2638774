plugins {
    id("org.jetbrains.kotlin.jvm")
    id("app.cash.sqldelight")
}

// The default dialect is SQLite 3.18, so a statement that Android 10 lacks does not compile.
sqldelight.databases.create("Database") { packageName = "org.pingless.study.sql" }

// The cases that the server's tests run too: first and third parties, and the app's CSV.
sourceSets.test { resources.srcDirs("../../server/tests/parties", "../../server/tests/app_export") }

dependencies {
    api(project(":measure"))
    implementation(libs.guava)
    testImplementation(libs.mockwebserver)
    testImplementation(libs.sqldelight.sqlite)
    // The driver brings this at run time. A test needs its hook for counting SQLite's steps.
    testCompileOnly(libs.sqlite.jdbc)
    testRuntimeOnly(libs.slf4j.nop)
}
