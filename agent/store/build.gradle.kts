plugins {
    id("org.jetbrains.kotlin.jvm")
    id("app.cash.sqldelight")
    `java-test-fixtures`
}

// The default dialect is SQLite 3.18, so a statement that Android 10 lacks does not compile.
sqldelight.databases.create("Database") { packageName = "org.pingless.store.sql" }

// The table of fields, and the cases that the server's tests run too.
sourceSets.testFixtures { resources.srcDir("../../schema").include("fields.toml", "cases/**") }

dependencies {
    api(project(":measure"))
    implementation(libs.guava)
    testFixturesApi(libs.sqldelight.sqlite)
    testFixturesApi(libs.jackson.toml)
    testFixturesImplementation(libs.kotlin.test)
    testFixturesRuntimeOnly(libs.slf4j.nop)
}

// How often the volunteer's answers are right on simulated phones. `--args` gives other seeds and sizes.
tasks.register<JavaExec>("answerTrial") {
    classpath = sourceSets.test.get().runtimeClasspath
    mainClass = "org.pingless.store.answers.AnswerTrialKt"
    args("20000", "200", "500000")
}

apply(from = rootProject.file("gradle/fields.gradle.kts"))
