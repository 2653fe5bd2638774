// Writes the agent's code for a record's fields from schema/fields.toml. gradle/fields.gradle.kts runs it.
plugins { id("org.jetbrains.kotlin.jvm") }

dependencies { implementation(libs.jackson.toml) }
