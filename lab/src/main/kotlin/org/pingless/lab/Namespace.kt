package org.pingless.lab

import java.io.IOException

/** The network namespaces that `init.sh` makes. */
internal enum class Namespace {
    DEVICE,
    ROUTER,
    INTERNET,
    ;

    val file = labFolder.resolve(name.lowercase())

    /** What to put before a command to run it here. */
    val enter = listOf("nsenter", "--net=$file", "--")

    /** Runs a step of the set-up in the lab's folder. Its output is shown only if it fails. */
    fun run(vararg command: String, input: String = "") {
        val process = ProcessBuilder(enter + command).directory(labFolder).redirectErrorStream(true).start()
        process.outputWriter().use { it.write(input) }
        val output = process.inputReader().readText()
        if (process.waitFor() != 0) throw IOException("set-up failed: ${output.trim()}")
    }

    fun ip(commands: List<String>, family: String = "-4") =
        run("ip", family, "-batch", "-", input = commands.joinToString("\n", postfix = "\n"))

    /** A name is a path under /proc/sys/net, and may have wildcards. */
    fun sysctl(vararg settings: Pair<String, String>) =
        run("sh", "-ec", settings.joinToString("\n") { (name, value) -> "echo '$value' | tee /proc/sys/net/$name" })
}
