package org.pingless.linux.run

import java.io.File

/** What the agent was started with, as the command would have had it directly. The launcher supplies the rest. */
internal object Invocation {
    /** The launcher sets these for the JVM's sake. */
    private val launcherVariables = listOf("LC_ALL", "_JAVA_SR_SIGNUM")

    /** It puts this before the names of the user's variables that the JVM must not see. */
    private const val HIDDEN = "PINGLESS_OUTER_"

    /** The descriptors that were open before the JVM opened its own. */
    val descriptors: Set<Int>
        get() = System.getProperty("pingless.descriptors", "0 1 2").split(' ').mapNotNull(String::toIntOrNull).toSet()

    /** The last [count] arguments as bytes, since the JVM's own copy has lost whatever is not valid text. */
    fun lastArguments(count: Int): List<ByteArray> = strings("cmdline").takeLast(count).map(::bytes)

    /** The user's variables, with [changes] in place of those of the same names. */
    fun environment(changes: Map<String, String>): List<ByteArray> = strings("environ")
        .filter { it.substringBefore('=') !in launcherVariables }.map { it.removePrefix(HIDDEN) }
        .filter { it.substringBefore('=') !in changes }.map(::bytes) +
        changes.map { (name, value) -> "$name=$value".toByteArray() }

    /** One of the user's variables, unless it is empty. */
    fun variable(name: String): String? = (System.getenv(HIDDEN + name) ?: System.getenv(name))?.ifEmpty { null }

    // Latin-1 maps each byte to one character and back.
    private fun strings(file: String) =
        File("/proc/self/$file").readText(Charsets.ISO_8859_1).split('\u0000').dropLast(1)

    private fun bytes(text: String) = text.toByteArray(Charsets.ISO_8859_1)
}
