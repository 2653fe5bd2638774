package org.pingless.inspect.scan

/** The bytes that a watched value becomes under some [layers] of encoding, the outermost first. */
internal class Pattern(
    val name: String,
    val bytes: ByteArray,
    val layers: List<String>,
    private val isCaseSensitive: Boolean,
    private val edges: Edges,
) {
    /** What may stand next to a match. The shorter a value, the likelier it is part of something else. */
    enum class Edges(val allowsBefore: (Int) -> Boolean, val allowsAfter: (Int) -> Boolean = allowsBefore) {
        ANY({ true }),
        NUMBER({ !isDigit(it) }),
        NUMBER_START({ !isDigit(it) }, { true }),
        WORD({ !isLetterOrDigit(it) }),
        WORD_IN_TEXT({ (it in ' '.code..'~'.code || it in '\t'.code..'\r'.code) && !isLetterOrDigit(it) }),
    }

    /** Whether this pattern is in [window], ending before [end]. */
    fun endsAt(window: Window, end: Int): Boolean {
        val start = end - bytes.size
        if (start < 0) return false
        for (i in bytes.indices) {
            val seen = window[start + i]
            val wanted = bytes[i].toInt() and 0xff
            if (seen != wanted && (isCaseSensitive || lowerCase(seen) != lowerCase(wanted))) return false
        }
        // A neighbour beyond the window is unknown. The window before or after has it, and decides.
        return edges == Edges.ANY || (
            (if (start == 0) window.isFirst else edges.allowsBefore(window[start - 1])) &&
                (if (end == window.size) window.isLast else edges.allowsAfter(window[end]))
            )
    }
}

/** A stretch of a stream. It overlaps the stretch before by more than any match is long. */
internal open class Window(val bytes: ByteArray, val size: Int, val isFirst: Boolean, val isLast: Boolean) {
    operator fun get(index: Int) = bytes[index].toInt() and 0xff

    /** The escapes that were undone to give these bytes, the outermost first. */
    open fun escapesIn(start: Int, end: Int): List<String> = emptyList()
}

internal fun isDigit(byte: Int) = byte in '0'.code..'9'.code

internal fun isLetterOrDigit(byte: Int) = isDigit(byte) || lowerCase(byte) in 'a'.code..'z'.code

private fun lowerCase(byte: Int) = if (byte in 'A'.code..'Z'.code) byte + 32 else byte
