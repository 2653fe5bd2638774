package org.pingless.inspect.scan

import io.netty.buffer.ByteBufUtil
import io.netty.handler.codec.compression.JdkZlibDecoder
import io.netty.handler.codec.compression.ZlibWrapper
import okio.ByteString.Companion.decodeBase64
import okio.ByteString.Companion.decodeHex

/**
 * Finds compressed data that no header announces, by its first bytes, and searches it. That covers gzip in a form's
 * field, in a gRPC message, or as base64 in JSON.
 */
internal class EmbeddedStreams(private val search: Search, private val layers: List<String>, private val nesting: Int) :
    AutoCloseable {
    private class Start(val magic: String, val compression: String, val text: Text? = null) {
        /** The first bytes of zlib are too few to go by, unless they start a line or a word. */
        fun isAt(window: Window, at: Int) = at + magic.length <= window.size &&
            magic.indices.all { window[at + it] == magic[it].code } &&
            (compression == "gzip" || if (at == 0) window.isFirst else followsBreak(window, at))

        private fun followsBreak(window: Window, at: Int) = when (text) {
            null -> window[at - 1] == '\n'.code
            else -> window[at - 1].toChar() in "\"= \n" || (at >= 3 && window[at - 3] == '%'.code)
        }
    }

    /** A way to write bytes as text. */
    private enum class Text(val decode: (ByteArray) -> ByteArray?) {
        BASE64({ text ->
            val run = unescaped(unescaped(text)).takeWhile { isBase64(it.toInt()) }.toByteArray().decodeToString()
            (run.decodeBase64() ?: run.dropLast(1).decodeBase64())?.toByteArray()
        }),
        HEX({ text ->
            val digits = text.takeWhile { Character.digit(it.toInt(), 16) >= 0 }.size
            text.decodeToString(0, digits - digits % 2).decodeHex().toByteArray()
        }),
        URL({ text -> unescaped(ByteArray(text.size) { if (text[it].toInt() == '+'.code) 32 else text[it] }) }),
    }

    private interface Opened : Sink {
        val isOver: Boolean
    }

    private val opened = ArrayList<Opened>()

    /** [window] ends with the stream's [fresh] bytes. */
    fun add(window: Window, fresh: ByteArray) {
        opened.removeAll { !it.carriesOnAfter(fresh) }
        val seen = window.size - fresh.size
        var at = nextPair(window, maxOf(0, seen - LONGEST_MAGIC))
        while (at >= 0) {
            val start = STARTS.find { at + it.magic.length > seen && it.isAt(window, at) }
            if (start != null) open(start, window.bytes.copyOfRange(at, window.size))
            at = nextPair(window, at + 1)
        }
    }

    override fun close() = opened.forEach { it.close() }

    private fun nextPair(window: Window, from: Int): Int {
        val bytes = window.bytes
        for (at in from until window.size - 1) {
            if (IS_FIRST_PAIR[(bytes[at].toInt() and 0xff shl 8) or (bytes[at + 1].toInt() and 0xff)]) return at
        }
        return -1
    }

    private fun open(start: Start, bytes: ByteArray) {
        // Each try is charged, so that a stream of nothing but magic numbers soon ends.
        if (search.allowance.isSpent || !search.allowance.spend(COST_OF_A_TRY)) return
        if (opened.size == MAX_OPEN || Buffers.areShort) return search.allowance.onGap(Allowance.Gap.LIMIT)
        val stream = if (start.text == null) Binary(start) else InText(start, start.text)
        if (stream.carriesOnAfter(bytes)) opened.add(stream)
    }

    private fun Opened.carriesOnAfter(bytes: ByteArray): Boolean {
        write(bytes)
        if (isOver) close()
        return !isOver
    }

    private inner class Binary(start: Start) : Opened {
        private val inner = layers + listOfNotNull(start.text?.name?.lowercase(), start.compression)
        private val inflating = Inflating(
            JdkZlibDecoder(if (start.compression == "gzip") ZlibWrapper.GZIP else ZlibWrapper.ZLIB, 0),
            { search.allowance },
            if (nesting <
                MAX_NESTING
            ) {
                Scanner(search, inner, EmbeddedStreams(search, inner, nesting + 1))
            } else {
                TooDeep()
            },
            isGuess = true,
        )

        override val isOver get() = inflating.isOver

        override fun write(bytes: ByteArray) = inflating.write(bytes)

        override fun close() = inflating.close()
    }

    private inner class TooDeep : Sink {
        override fun write(bytes: ByteArray) = search.allowance.onGap(Allowance.Gap.LIMIT)

        override fun close() = Unit
    }

    /** Collects the text up to a character that cannot belong to it, and then decodes it. */
    private inner class InText(start: Start, text: Text) : Opened {
        private var hasEnded = false
        private val collecting = Collecting { collected, isWhole ->
            Binary(start).use { binary ->
                text.decode(ByteBufUtil.getBytes(collected))?.let(binary::write)
                if (!isWhole && !binary.isOver) search.allowance.onGap(Allowance.Gap.LIMIT)
            }
        }

        override val isOver get() = hasEnded || collecting.isFull

        override fun write(bytes: ByteArray) {
            val end = bytes.indexOfFirst { it.toInt().toChar() in "\"&<>,; " }
            hasEnded = end >= 0
            collecting.write(if (hasEnded) bytes.copyOf(end) else bytes)
        }

        override fun close() = collecting.close()
    }

    private companion object {
        const val MAX_OPEN = 16
        const val COST_OF_A_TRY = 8192

        val STARTS = listOf(
            Start("\u001f\u008b\u0008", "gzip"),
            Start("H4sI", "gzip", Text.BASE64),
            Start("1f8b080", "gzip", Text.HEX),
            Start("1F8B080", "gzip", Text.HEX),
            Start("%1f%8b%08", "gzip", Text.URL),
            Start("%1F%8B%08", "gzip", Text.URL),
        ) + "\u0001\u005e\u009c\u00da".map { Start("x$it", "deflate") } +
            listOf("eJ", "eN").map { Start(it, "deflate", Text.BASE64) }

        val LONGEST_MAGIC = STARTS.maxOf { it.magic.length }
        val IS_FIRST_PAIR = BooleanArray(1 shl 16).apply {
            for (start in STARTS) this[(start.magic[0].code shl 8) or start.magic[1].code] = true
        }
    }
}
