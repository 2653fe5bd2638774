package org.pingless.inspect.scan

/** A window with one layer of URL and JSON escapes undone, and with the lines of wrapped base64 joined. */
internal class Unescaped private constructor(bytes: ByteArray, size: Int, private val source: Window) :
    Window(bytes, size, source.isFirst, source.isLast) {
    /** [end] is where its bytes end here, and [sourceEnd] where it ended in the source. */
    private class Escape(val layer: String?, val start: Int, val end: Int, val sourceEnd: Int)

    /** Matches are rare, so these are found only for one. */
    private val escapes by lazy { ArrayList<Escape>().also { Undoing(source, it) } }

    override fun escapesIn(start: Int, end: Int): List<String> {
        val first = firstEndingAfter(start)
        val within = escapes.subList(first, escapes.size).asSequence().takeWhile { it.start < end }
        return source.escapesIn(inSource(start), inSource(end)) + within.mapNotNull { it.layer }.distinct()
    }

    private fun firstEndingAfter(place: Int) = -escapes.binarySearch { if (it.end <= place) -1 else 1 } - 1

    private fun inSource(place: Int) =
        escapes.getOrNull(firstEndingAfter(place) - 1)?.let { it.sourceEnd + place - it.end } ?: place

    /** Writes [source] into [out] without its escapes, and lists those in [escapes] if that is given. */
    private class Undoing(private val source: Window, private val escapes: MutableList<Escape>?) {
        val out = ByteArray(source.size)
        var size = 0

        init {
            val bytes = source.bytes
            var at = 0
            while (at < source.size) {
                val special = nextSpecial(bytes, at, source.size)
                bytes.copyInto(out, size, at, special)
                size += special - at
                at = if (special == source.size) special else special + undo(special)
            }
        }

        /** Returns how many bytes of the source it has dealt with. */
        private fun undo(at: Int): Int {
            val byte = source[at]
            val next = if (at + 1 < source.size) source[at + 1] else 0
            return when {
                byte == '%'.code -> hex(at + 1, 2).let { if (it < 0) put(byte, at, 1) else put(it, at, 3, "url") }
                byte != '\\'.code -> put(byte, at, 1)
                next == 'u'.code -> undoCodeUnits(at) ?: put(byte, at, 1)
                SIMPLE_ESCAPES[next] > 0 -> put(SIMPLE_ESCAPES[next], at, 2, "json")
                else -> put(byte, at, 1)
            }
        }

        private fun undoCodeUnits(at: Int): Int? {
            val first = codeUnit(at) ?: return null
            if (first.code < 128) return put(first.code, at, 6, "json")
            val text = "$first" + (codeUnit(at + 6)?.takeIf { first.isHighSurrogate() } ?: "")
            val start = size
            for (byte in text.toByteArray()) out[size++] = byte
            escapes?.add(Escape("json", start, size, at + 6 * text.length))
            return 6 * text.length
        }

        private fun codeUnit(at: Int): Char? = hex(at + 2, 4)
            .takeIf { it >= 0 && source[at] == '\\'.code && source[at + 1] == 'u'.code }?.toChar()

        /** The number that these digits spell, or a negative one if they spell none. */
        private fun hex(at: Int, digits: Int): Int {
            if (at + digits > source.size) return -1
            var number = 0
            for (i in at until at + digits) number = (number shl 4) or HEX_DIGITS[source[i]]
            return number
        }

        /** Writes the [byte] that [length] bytes of the source stand for, unless it only wraps a line of base64. */
        private fun put(byte: Int, at: Int, length: Int, layer: String? = null): Int {
            if ((byte == '\n'.code || byte == '\r'.code) && followsWholeLine()) {
                escapes?.add(Escape(null, size, size, at + length))
            } else {
                out[size++] = byte.toByte()
                if (layer != null) escapes?.add(Escape(layer, size - 1, size, at + length))
            }
            return length
        }

        private fun followsWholeLine(): Boolean {
            if (size < WRAPPED_LINE) return false
            for (back in 1..WRAPPED_LINE) if (!isBase64(out[size - back].toInt())) return false
            return true
        }
    }

    companion object {
        /** Encoders wrap base64 at 60, 64 or 76 characters. Android's does so by default. */
        const val WRAPPED_LINE = 60

        private val HEX_DIGITS = IntArray(256) { Character.digit(it, 16) }
        private val SIMPLE_ESCAPES = IntArray(256).apply {
            for ((letter, meaning) in "\"\\/bfnrt".zip("\"\\/\b\u000c\n\r\t")) this[letter.code] = meaning.code
        }
        private val IS_SPECIAL = BooleanArray(256) { it.toChar() in "%\\\r\n" }

        /** Null if [window] has nothing to undo. */
        fun of(window: Window): Unescaped? {
            if (nextSpecial(window.bytes, 0, window.size) == window.size) return null
            return Undoing(window, null).takeIf { it.size < window.size }?.let { Unescaped(it.out, it.size, window) }
        }

        private fun nextSpecial(bytes: ByteArray, from: Int, end: Int): Int {
            for (at in from until end) if (IS_SPECIAL[bytes[at].toInt() and 0xff]) return at
            return end
        }
    }
}

/** Whether this is a character of base64, in either alphabet. */
internal fun isBase64(byte: Int) = isLetterOrDigit(byte) || byte.toChar() in "+/-_"

/** A whole text with one layer of escapes undone. */
internal fun unescaped(text: ByteArray): ByteArray =
    Unescaped.of(Window(text, text.size, isFirst = true, isLast = true))?.run { bytes.copyOf(size) } ?: text
