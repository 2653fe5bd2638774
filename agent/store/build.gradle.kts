plugins {
    id("org.jetbrains.kotlin.jvm")
    id("app.cash.sqldelight")
    `java-test-fixtures`
}

// The default dialect is SQLite 3.18, so a statement that Android 10 lacks does not compile.
sqldelight.databases.create("Database") { packageName = "org.pingless.store.sql" }

// The cases that the server's tests run too: first and third parties, and the app's CSV.
sourceSets.test { resources.srcDirs("../../server/tests/parties", "../../server/tests/app_export") }

dependencies {
    api(project(":measure"))
    implementation(libs.guava)
    testFixturesApi(libs.sqldelight.sqlite)
    testFixturesImplementation(libs.kotlin.test)
    testFixturesRuntimeOnly(libs.slf4j.nop)
}
