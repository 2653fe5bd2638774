package org.pingless.inspect.scan

import com.hankcs.algorithm.AhoCorasickDoubleArrayTrie
import java.nio.ByteBuffer
import java.util.TreeMap

/**
 * Finds all patterns of the watched values at once. Any thread may use it.
 *
 * An Aho-Corasick automaton holds the last few bytes of each pattern, without regard to case, and the pattern itself
 * confirms a hit. The automaton is slow on text, so it only reads the places that a Bloom filter cannot rule out.
 */
internal class Matcher(values: List<WatchedValue>) {
    private val byKey = values.flatMap { it.patterns() }.groupByTo(TreeMap()) { pattern ->
        pattern.bytes.takeLast(KEY_BYTES).map(::folded).joinToString("")
    }
    private val automaton = AhoCorasickDoubleArrayTrie<List<Pattern>>().apply {
        if (byKey.isNotEmpty()) build(byKey.toMap())
    }

    /** Four bytes are sampled this far apart, so one sample falls wholly within any key. */
    private val stride = minOf(MAX_STRIDE, (byKey.keys.minOfOrNull { it.length } ?: KEY_BYTES) - SAMPLE_BYTES + 1)
    private val filter = LongArray(1 shl FILTER_BITS)

    /** How far windows must overlap. Two layers of escapes can make eight bytes of one. */
    val overlap = 8 * (byKey.values.flatten().maxOfOrNull { it.bytes.size } ?: 0) + Unescaped.WRAPPED_LINE + 16

    init {
        for (key in byKey.keys) {
            val bytes = ByteBuffer.wrap(key.toByteArray(Charsets.ISO_8859_1))
            for (at in 0 until stride) {
                add(short(bytes, at))
                add(if (at + 2 * SAMPLE_BYTES <= key.length) long(bytes, at) else short(bytes, at).inv())
            }
        }
    }

    /** Calls [onMatch] with a value's name and its layers, for each place in [window] and under its escapes. */
    fun find(window: Window, onMatch: (name: String, layers: List<String>) -> Unit) {
        if (byKey.isEmpty()) return
        for (view in generateSequence(window, Unescaped::of).take(1 + ESCAPE_LAYERS)) findIn(view, onMatch)
    }

    fun isIn(text: String): Boolean {
        var isFound = false
        val bytes = text.toByteArray()
        find(Window(bytes, bytes.size, isFirst = true, isLast = true)) { _, _ -> isFound = true }
        return isFound
    }

    private fun findIn(window: Window, onMatch: (String, List<String>) -> Unit) {
        val bytes = ByteBuffer.wrap(window.bytes, 0, window.size)
        var sample = nextCandidate(bytes, 0)
        while (sample >= 0) {
            val from = maxOf(0, sample - stride + 1)
            var to: Int
            do {
                to = minOf(window.size, sample + KEY_BYTES)
                sample = nextCandidate(bytes, sample + stride)
            } while (sample in 0 until to)
            val text = CharArray(to - from) { folded(window.bytes[from + it]) }
            val confirm = AhoCorasickDoubleArrayTrie.IHit<List<Pattern>> { _, keyEnd, patterns ->
                val end = from + keyEnd
                for (pattern in patterns) {
                    if (!pattern.endsAt(window, end)) continue
                    onMatch(pattern.name, window.escapesIn(end - pattern.bytes.size, end) + pattern.layers)
                }
            }
            automaton.parseText(text, confirm)
        }
    }

    private fun nextCandidate(bytes: ByteBuffer, from: Int): Int {
        val last = bytes.limit() - SAMPLE_BYTES
        var at = from
        while (at <= last) {
            val sample = short(bytes, at)
            // Four characters of hex often belong to some key, so eight are tried too, where the key has them.
            if (has(sample) && (has(sample.inv()) || (at <= last - SAMPLE_BYTES && has(long(bytes, at))))) return at
            at += stride
        }
        return -1
    }

    private fun add(sample: Long) {
        val hash = sample * MIXER
        filter[word(hash)] = filter[word(hash)] or bits(hash)
    }

    private fun has(sample: Long) = (sample * MIXER).let { bits(it) and filter[word(it)].inv() == 0L }

    private companion object {
        const val KEY_BYTES = 12
        const val SAMPLE_BYTES = 4
        const val MAX_STRIDE = 5
        const val FILTER_BITS = 15
        const val ESCAPE_LAYERS = 2
        const val MIXER = -0x61c8864680b583ebL

        fun folded(byte: Byte) = (byte.toInt() and 0xff or 0x20).toChar()

        fun short(bytes: ByteBuffer, at: Int) = (bytes.getInt(at) or 0x20202020).toLong() and 0xffffffffL

        fun long(bytes: ByteBuffer, at: Int) = bytes.getLong(at) or 0x2020202020202020L

        fun word(hash: Long) = (hash ushr (64 - FILTER_BITS)).toInt()

        fun bits(hash: Long) = (1L shl (hash ushr 43).toInt()) or (1L shl (hash ushr 37).toInt())
    }
}
