plugins {
    id("org.jetbrains.kotlin.jvm")
    id("app.cash.sqldelight")
}

// The default dialect is SQLite 3.18, so a statement that Android 10 lacks does not compile.
sqldelight.databases.create("Database") { packageName = "org.pingless.study.sql" }

dependencies {
    api(project(":measure"))
    testImplementation(libs.mockwebserver)
    testImplementation(libs.sqldelight.sqlite)
    testRuntimeOnly(libs.slf4j.nop)
}
