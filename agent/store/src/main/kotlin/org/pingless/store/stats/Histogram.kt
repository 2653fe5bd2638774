package org.pingless.store.stats

import java.io.ByteArrayOutputStream
import java.nio.ByteBuffer

/** How often each of some non-negative numbers occurs. [totals] has the count up to each of the sorted [values]. */
internal class Histogram private constructor(private val values: IntArray, private val totals: IntArray) {
    val size: Int get() = totals.lastOrNull() ?: 0
    val largest: Int get() = values.lastOrNull() ?: 0

    fun countUpTo(value: Int): Int {
        val found = values.binarySearch(value)
        val index = if (found >= 0) found else -found - 2
        return if (index < 0) 0 else totals[index]
    }

    fun countOf(value: Int): Int = countUpTo(value) - countUpTo(value - 1)

    /** Adds [other]'s counts if [sign] is 1, and takes them away if it is -1. */
    fun merge(other: Histogram, sign: Int): Histogram {
        val merged = Builder(values.size + other.values.size)
        var own = 0
        var theirs = 0
        while (own < values.size || theirs < other.values.size) {
            val ownValue = values.getOrElse(own) { Int.MAX_VALUE }
            val theirValue = other.values.getOrElse(theirs) { Int.MAX_VALUE }
            var count = 0
            if (ownValue <= theirValue) count += countAt(own++)
            if (theirValue <= ownValue) count += sign * other.countAt(theirs++)
            if (count > 0) merged.add(minOf(ownValue, theirValue), count)
        }
        return merged.build()
    }

    /** Writes varints: the number of values, then for each its distance from the one before and its count. */
    fun writeTo(out: ByteArrayOutputStream) {
        out.writeVarint(values.size)
        for (index in values.indices) {
            out.writeVarint(values[index] - values.getOrElse(index - 1) { 0 })
            out.writeVarint(countAt(index))
        }
    }

    private fun countAt(index: Int) = totals[index] - totals.getOrElse(index - 1) { 0 }

    /** Takes values in ascending order. */
    private class Builder(capacity: Int) {
        private val values = IntArray(capacity)
        private val totals = IntArray(capacity)
        private var size = 0
        private var total = 0

        fun add(value: Int, count: Int) {
            if (size == 0 || values[size - 1] != value) values[size++] = value
            total += count
            totals[size - 1] = total
        }

        fun build() = when (size) {
            0 -> EMPTY
            values.size -> Histogram(values, totals)
            else -> Histogram(values.copyOf(size), totals.copyOf(size))
        }
    }

    companion object {
        val EMPTY = Histogram(IntArray(0), IntArray(0))

        fun of(values: List<Int>) = Builder(values.size).apply { values.sorted().forEach { add(it, 1) } }.build()

        fun readFrom(bytes: ByteBuffer): Histogram {
            val size = bytes.readVarint()
            require(size in 0..bytes.remaining()) { "a rollup is damaged" }
            val read = Builder(size)
            var value = 0
            repeat(size) {
                value += bytes.readVarint()
                read.add(value, bytes.readVarint())
            }
            return read.build()
        }
    }
}

/** The value with [rank] smaller ones before it, in all the histograms together. Bisecting spares merging them. */
internal fun List<Histogram>.valueAt(rank: Int): Int {
    var low = 0
    var high = maxOf { it.largest }
    while (low < high) {
        val middle = (low + high) ushr 1
        if (sumOf { it.countUpTo(middle) } > rank) high = middle else low = middle + 1
    }
    return low
}

private fun ByteArrayOutputStream.writeVarint(value: Int) {
    var rest = value
    while (rest >= 0x80) {
        write(rest or 0x80)
        rest = rest ushr 7
    }
    write(rest)
}

private fun ByteBuffer.readVarint(): Int {
    var value = 0
    var shift = 0
    do {
        val byte = get().toInt()
        value = value or ((byte and 0x7f) shl shift)
        shift += 7
    } while (byte < 0)
    return value
}
