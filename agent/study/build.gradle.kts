plugins {
    id("org.jetbrains.kotlin.jvm")
    id("app.cash.sqldelight")
    `java-test-fixtures`
}

// This database is the store's with the study's tables added. A migration takes the next number that neither has used.
sqldelight.databases.create("Database") {
    packageName = "org.pingless.study.sql"
    dependency(project(":store"))
}

dependencies {
    api(project(":store"))
    testImplementation(testFixtures(project(":store")))
    testImplementation(libs.okhttp.tls)
    testFixturesApi(libs.junit)
    testFixturesApi(libs.mockwebserver)
    // The driver brings this at run time. A test needs its hook for counting SQLite's steps.
    testCompileOnly(libs.sqlite.jdbc)
}

apply(from = rootProject.file("gradle/fields.gradle.kts"))
