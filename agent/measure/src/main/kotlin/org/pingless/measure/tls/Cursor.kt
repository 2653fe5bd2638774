package org.pingless.measure.tls

/** Bytes that do not follow their protocol. That is common, so it carries no stack trace. */
internal class Malformed : Exception(null, null, false, false)

/** Reads big-endian fields from [bytes] up to [end], and throws [Malformed] rather than go past it. */
internal class Cursor(private val bytes: ByteArray, position: Int = 0, private val end: Int = bytes.size) {
    var position = position
        private set

    val remaining get() = end - position

    fun u8(): Int = bytes[skip(1)].toInt() and 0xff

    /** Reads a number of up to four bytes. */
    fun number(size: Int): Int = (1..size).fold(0) { value, _ -> (value shl 8) or u8() }

    /** QUIC's variable-length integer (RFC 9000, section 16). */
    fun varint(): Long {
        val first = u8()
        val size = 1 shl (first shr 6)
        return (1 until size).fold((first and 0x3f).toLong()) { value, _ -> (value shl 8) or u8().toLong() }
    }

    /** A [varint] that counts bytes which must all be there. */
    fun varLength(): Int = varint().takeIf { it <= remaining }?.toInt() ?: throw Malformed()

    /** Skips [count] bytes, and returns where they began. */
    fun skip(count: Int): Int {
        if (count > remaining) throw Malformed()
        position += count
        return position - count
    }

    fun take(count: Int = remaining): ByteArray = bytes.copyOfRange(skip(count), position)

    /** The bytes that follow their own length, which is [lengthSize] bytes long. */
    fun vector(lengthSize: Int): Cursor = Cursor(bytes, skip(number(lengthSize)), position)
}
