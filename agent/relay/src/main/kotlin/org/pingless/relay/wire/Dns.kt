package org.pingless.relay.wire

import java.nio.ByteBuffer

/** The little that the relay must know of a DNS message (RFC 1035, 4.1). Nothing outside the message is read. */
internal object Dns {
    const val PORT = 53
    const val HEADER = 12
    const val FLAGS = 2
    const val ADDITIONAL_COUNT = 10

    private const val QUESTION_COUNT = 4
    private const val IS_RESPONSE = 0x8000
    private const val OPCODE = 0x7800
    private const val MAX_LABEL = 63
    private const val MAX_NAME = 255
    private const val TYPE_AND_CLASS = 4
    private const val LOCAL = "local"

    /** The size of the header and the question together, or 0 if this is no standard query with one question. */
    fun questionSize(memory: ByteBuffer, offset: Int, length: Int): Int {
        val last = lastLabel(memory, offset, length)
        if (last < 0) return 0
        val size = memory.u8(last)
        return last - offset + (if (size == 0) 1 else size + 2) + TYPE_AND_CLASS
    }

    /** Whether this is a query for a name under `.local`. */
    fun asksForLocalName(memory: ByteBuffer, offset: Int, length: Int): Boolean {
        val last = lastLabel(memory, offset, length)
        if (last <= offset + HEADER || memory.u8(last) != LOCAL.length) return false
        return LOCAL.indices.all { (memory.u8(last + 1 + it) or 0x20) == LOCAL[it].code }
    }

    fun isResponse(memory: ByteBuffer, offset: Int, length: Int) =
        length >= HEADER && memory.u16(offset + FLAGS) and (IS_RESPONSE or OPCODE) == IS_RESPONSE

    /** Where the last label of a query's name begins, or -1. */
    private fun lastLabel(memory: ByteBuffer, offset: Int, length: Int): Int {
        if (length < HEADER || memory.u16(offset + FLAGS) and (IS_RESPONSE or OPCODE) != 0) return -1
        // One question, and no answer.
        if (memory.i32(offset + QUESTION_COUNT) != (1 shl 16)) return -1
        val end = offset + minOf(length - TYPE_AND_CLASS, HEADER + MAX_NAME)
        var at = offset + HEADER
        var last = at
        while (at < end) {
            val size = memory.u8(at)
            if (size == 0) return last
            if (size > MAX_LABEL) break
            last = at
            at += 1 + size
        }
        return -1
    }
}
