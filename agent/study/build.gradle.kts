plugins {
    id("org.jetbrains.kotlin.jvm")
    id("app.cash.sqldelight")
}

// The default dialect is SQLite 3.18, so a statement that Android 10 lacks does not compile.
sqldelight.databases.create("Database") { packageName = "org.pingless.study.sql" }

// The server's cases for the rule of first and third parties.
sourceSets.test { resources.srcDir("../../server/tests/parties") }

dependencies {
    api(project(":measure"))
    implementation(libs.guava)
    testImplementation(libs.mockwebserver)
    testImplementation(libs.sqldelight.sqlite)
    // The driver brings this at run time. A test needs its hook for counting SQLite's steps.
    testCompileOnly(libs.sqlite.jdbc)
    testRuntimeOnly(libs.slf4j.nop)
}
