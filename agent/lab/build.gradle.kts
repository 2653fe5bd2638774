plugins { id("org.jetbrains.kotlin.jvm") }
