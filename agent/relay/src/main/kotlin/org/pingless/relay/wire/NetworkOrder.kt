package org.pingless.relay.wire

import java.nio.ByteBuffer

// The relay's memory is little-endian, like the kernel's structures in it. These read and write big-endian fields.

internal fun ByteBuffer.u8(at: Int): Int = get(at).toInt() and 0xff

internal fun ByteBuffer.u16(at: Int): Int = Character.reverseBytes(getChar(at)).code

internal fun ByteBuffer.i32(at: Int): Int = Integer.reverseBytes(getInt(at))

internal fun ByteBuffer.i64(at: Int): Long = java.lang.Long.reverseBytes(getLong(at))

internal fun ByteBuffer.putU8(at: Int, value: Int) {
    put(at, value.toByte())
}

internal fun ByteBuffer.putU16(at: Int, value: Int) {
    putChar(at, Character.reverseBytes(value.toChar()))
}

internal fun ByteBuffer.putI32(at: Int, value: Int) {
    putInt(at, Integer.reverseBytes(value))
}

internal fun ByteBuffer.putI64(at: Int, value: Long) {
    putLong(at, java.lang.Long.reverseBytes(value))
}
