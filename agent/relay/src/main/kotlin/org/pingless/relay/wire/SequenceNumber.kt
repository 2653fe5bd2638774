package org.pingless.relay.wire

/**
 * A position in a TCP stream. Positions wrap around at 2^32, so one is before another if the shorter way from it to
 * the other leads forwards (RFC 9293, 3.4).
 *
 * It is a plain `Int` at run time. It is not `Comparable`, because generic code such as `maxOf` would box it.
 */
@JvmInline
internal value class SequenceNumber(val bits: Int) {
    operator fun plus(count: Int) = SequenceNumber(bits + count)

    operator fun minus(count: Int) = SequenceNumber(bits - count)

    /** How far this is after [other]; negative if it is before. */
    operator fun minus(other: SequenceNumber): Int = bits - other.bits

    operator fun compareTo(other: SequenceNumber): Int = this - other

    companion object {
        /** For a header's field that means nothing, such as the acknowledgement of a segment without ACK. */
        val ZERO get() = SequenceNumber(0)
    }
}

internal fun earlierOf(first: SequenceNumber, second: SequenceNumber) = if (second < first) second else first

internal fun laterOf(first: SequenceNumber, second: SequenceNumber) = if (second > first) second else first

/** An array that holds its sequence numbers unboxed. */
@JvmInline
internal value class SequenceArray(private val bits: IntArray) {
    constructor(size: Int) : this(IntArray(size))

    operator fun get(index: Int) = SequenceNumber(bits[index])

    operator fun set(index: Int, number: SequenceNumber) {
        bits[index] = number.bits
    }

    /** Copies the entries from index [from] up to [until], so that they begin at index [to]. */
    fun move(from: Int, until: Int, to: Int) {
        bits.copyInto(bits, to, from, until)
    }
}
