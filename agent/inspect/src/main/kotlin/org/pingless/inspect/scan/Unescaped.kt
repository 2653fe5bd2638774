package org.pingless.inspect.scan

/**
 * A window with one layer of URL and JSON escapes undone, and with the lines of wrapped base64 joined. It remembers
 * where each escape was, so that a match can name its layers.
 */
internal class Unescaped private constructor(
    bytes: ByteArray,
    size: Int,
    private val source: Window,
    private val escapes: List<Escape>,
) : Window(bytes, size, source.isFirst, source.isLast) {
    /** [end] is where its bytes end here, and [sourceEnd] where it ended in the source. */
    private class Escape(val layer: String?, val start: Int, val end: Int, val sourceEnd: Int)

    override fun escapesIn(start: Int, end: Int): List<String> {
        val first = firstEndingAfter(start)
        val within = escapes.subList(first, escapes.size).asSequence().takeWhile { it.start < end }
        return source.escapesIn(inSource(start), inSource(end)) + within.mapNotNull { it.layer }.distinct()
    }

    private fun firstEndingAfter(place: Int) = -escapes.binarySearch { if (it.end <= place) -1 else 1 } - 1

    private fun inSource(place: Int) =
        escapes.getOrNull(firstEndingAfter(place) - 1)?.let { it.sourceEnd + place - it.end } ?: place

    private class Builder(private val source: Window) {
        private var out = ByteArray(0)
        private var size = 0
        private var copied = 0
        private val escapes = ArrayList<Escape>()

        fun build(): Unescaped? {
            var at = nextSpecial(0)
            while (at < source.size) {
                when (source[at].toChar()) {
                    '%' -> undoPercent(at)
                    '\\' -> undoBackslash(at)
                    else -> if (endsWrappedLine(at)) replace(at, 1, null, NOTHING)
                }
                at = nextSpecial(maxOf(at + 1, copied))
            }
            if (escapes.isEmpty()) return null
            copyUpTo(source.size)
            return Unescaped(out, size, source, escapes)
        }

        private fun nextSpecial(from: Int): Int {
            val bytes = source.bytes
            for (at in from until source.size) if (IS_SPECIAL[bytes[at].toInt() and 0xff]) return at
            return source.size
        }

        private fun undoPercent(at: Int) {
            val byte = hex(at + 1, 2)
            if (byte >= 0) undo(at, 3, "url", byteArrayOf(byte.toByte()))
        }

        private fun undoBackslash(at: Int) {
            if (at + 1 == source.size) return
            val simple = "\"\\/bfnrt".indexOf(source[at + 1].toChar())
            if (simple >= 0) return undo(at, 2, "json", byteArrayOf("\"\\/\b\u000c\n\r\t"[simple].code.toByte()))
            val first = codeUnit(at) ?: return
            val text = "$first" + (codeUnit(at + 6)?.takeIf { first.isHighSurrogate() } ?: "")
            undo(at, 6 * text.length, "json", text.toByteArray())
        }

        private fun codeUnit(at: Int): Char? = hex(at + 2, 4)
            .takeIf { it >= 0 && source[at] == '\\'.code && source[at + 1] == 'u'.code }?.toChar()

        /** The number that these digits spell, or a negative one if they spell none. */
        private fun hex(at: Int, digits: Int): Int {
            if (at + digits > source.size) return -1
            var number = 0
            for (i in at until at + digits) number = (number shl 4) or Character.digit(source[i], 16)
            return number
        }

        private fun undo(at: Int, length: Int, layer: String, bytes: ByteArray) {
            val isLineBreak = bytes[0].toInt() == '\n'.code || bytes[0].toInt() == '\r'.code
            if (isLineBreak && endsWrappedLine(at)) replace(at, length, null, NOTHING) else replace(at, length, layer, bytes)
        }

        /** Whether a whole line of base64 comes before [at], partly in the source and partly in what is done. */
        private fun endsWrappedLine(at: Int): Boolean {
            val fresh = minOf(at - copied, WRAPPED_LINE)
            val done = WRAPPED_LINE - fresh
            for (back in 1..fresh) if (!isBase64(source[at - back])) return false
            return done <= size && (1..done).all { isBase64(out[size - it].toInt()) }
        }

        private fun replace(at: Int, length: Int, layer: String?, bytes: ByteArray) {
            if (escapes.isEmpty()) out = ByteArray(source.size)
            copyUpTo(at)
            escapes.add(Escape(layer, size, size + bytes.size, at + length))
            for (byte in bytes) out[size++] = byte
            copied = at + length
        }

        private fun copyUpTo(end: Int) {
            source.bytes.copyInto(out, size, copied, end)
            size += end - copied
        }
    }

    companion object {
        /** Encoders wrap base64 at 60, 64 or 76 characters. Android's does so by default. */
        const val WRAPPED_LINE = 60

        private val NOTHING = ByteArray(0)
        private val IS_SPECIAL = BooleanArray(256) { it.toChar() in "%\\\r\n" }

        /** Null if [window] has nothing to undo. */
        fun of(window: Window): Unescaped? = Builder(window).build()
    }
}

/** Whether this is a character of base64, in either alphabet. */
internal fun isBase64(byte: Int) = isLetterOrDigit(byte) || byte.toChar() in "+/-_"

/** A whole text with one layer of escapes undone. */
internal fun unescaped(text: ByteArray): ByteArray =
    Unescaped.of(Window(text, text.size, isFirst = true, isLast = true))?.run { bytes.copyOf(size) } ?: text
