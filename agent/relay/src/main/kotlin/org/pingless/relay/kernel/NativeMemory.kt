package org.pingless.relay.kernel

import com.sun.jna.Pointer
import java.io.IOException
import java.nio.ByteBuffer
import java.nio.ByteOrder

/**
 * One anonymous mapping that holds every packet and every structure passed to the kernel, so that the
 * rest of the relay names bytes by their offset in [bytes]. Pages cost nothing until they are touched.
 * Nothing may touch [bytes] after [close].
 */
internal class NativeMemory(private val size: Int) : AutoCloseable {
    private val base = Libc.mmap64(null, size, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0)
    private val address = Pointer.nativeValue(base)
    private val cursor = Pointer(0)
    private var reserved = 0
    val bytes: ByteBuffer

    init {
        if (address.toInt() == -1) throw IOException("cannot map $size bytes for the relay's buffers")
        bytes = base.getByteBuffer(0, size.toLong()).order(ByteOrder.LITTLE_ENDIAN)
        // Huge pages would make 2 MB resident for each byte touched.
        Libc.madvise(base, size, MADV_NOHUGEPAGE)
    }

    /** Sets [length] zeroed bytes aside for good and returns their offset. */
    fun reserve(length: Int, alignment: Int = 64): Int {
        val offset = (reserved + alignment - 1) / alignment * alignment
        check(offset + length <= size) { "the relay's mapping is too small" }
        reserved = offset + length
        return offset
    }

    fun pointer(offset: Int) = Pointer(address + offset)

    /** Like [pointer] without allocating, and valid only until the next call. */
    fun cursor(offset: Int): Pointer {
        Pointer.nativeValue(cursor, address + offset)
        return cursor
    }

    fun word(at: Int): Long = if (Abi.WORD == 8) bytes.getLong(at) else bytes.getInt(at).toLong()

    fun putWord(at: Int, value: Long) {
        if (Abi.WORD == 8) bytes.putLong(at, value) else bytes.putInt(at, value.toInt())
    }

    fun putPointer(at: Int, target: Int) = putWord(at, address + target)

    fun putVector(at: Int, offset: Int, length: Int) {
        putPointer(at, offset)
        putWord(at + Abi.WORD, length.toLong())
    }

    /** Gives whole pages back to the system. They read as zeros afterwards. */
    fun discard(offset: Int, length: Int) {
        Libc.madvise(cursor(offset), length, MADV_DONTNEED)
    }

    fun residentBytes(): Long {
        val page = Libc.getpagesize()
        val pages = ByteArray((size + page - 1) / page)
        Libc.mincore(base, size, pages)
        return pages.count { it.toInt() and 1 != 0 }.toLong() * page
    }

    override fun close() {
        Libc.munmap(base, size)
    }

    private companion object {
        const val READ_WRITE = 0x3
        const val PRIVATE_ANONYMOUS = 0x22
        const val MADV_DONTNEED = 4
        const val MADV_NOHUGEPAGE = 15
    }
}
