package org.pingless.relay.kernel

import org.pingless.relay.buffer.Slices
import org.pingless.relay.wire.Endpoint
import java.nio.ByteBuffer
import java.nio.ByteOrder

/**
 * The system calls that move bytes. Each returns its result or minus its errno, never blocks and
 * allocates nothing. All but [connect] and [close] share scratch space and belong to the loop's thread.
 */
internal class Kernel(val memory: NativeMemory) {
    private val bytes = memory.bytes
    private val vectors = memory.reserve(Slices.CAPACITY * Abi.IOVEC_SIZE)
    private val vectorsPointer = memory.pointer(vectors)
    private val message = memory.reserve(Abi.MMSG_SIZE).also { memory.putPointer(it + Abi.MSG_IOV, vectors) }
    private val messagePointer = memory.pointer(message)
    private val control = memory.reserve(CONTROL_SIZE).also { memory.putPointer(message + Abi.MSG_CONTROL, it) }
    private val value = memory.reserve(SOCKET_ADDRESS_SIZE)
    private val valuePointer = memory.pointer(value)
    private val valueSize = memory.reserve(4)
    private val valueSizePointer = memory.pointer(valueSize)
    private val blankMessages = memory.pointer(memory.reserve(BLANK_MESSAGES * Abi.MMSG_SIZE))
    private val info = TcpInfo(memory)

    fun streamSocket(ipv6: Boolean): Int = socket(ipv6, SOCK_STREAM, 0)

    fun datagramSocket(ipv6: Boolean, protocol: Int): Int = socket(ipv6, SOCK_DGRAM, protocol)

    private fun socket(ipv6: Boolean, type: Int, protocol: Int) =
        orErrno(Libc.socket(if (ipv6) AF_INET6 else AF_INET, type or NONBLOCK_CLOEXEC, protocol))

    fun connect(fd: Int, server: Endpoint): Int {
        val address = ByteBuffer.allocate(SOCKET_ADDRESS_SIZE).order(ByteOrder.LITTLE_ENDIAN)
        val size = address.putSocketAddress(0, server, server.isIpv6)
        return orErrno(Libc.connect(fd, address.array(), size))
    }

    fun read(fd: Int, offset: Int, length: Int): Int = orErrno(Libc.read(fd, memory.cursor(offset), length))

    fun write(fd: Int, offset: Int, length: Int): Int = orErrno(Libc.write(fd, memory.cursor(offset), length))

    /** Writes a few bytes from the heap, no more than a socket address has. */
    fun write(fd: Int, few: ByteArray): Int {
        require(few.size <= SOCKET_ADDRESS_SIZE)
        few.forEachIndexed { index, byte -> bytes.put(value + index, byte) }
        return write(fd, value, few.size)
    }

    /** Writes a header and [rest], which must have a place to spare, as one packet. */
    fun write(fd: Int, offset: Int, length: Int, rest: Slices): Int {
        memory.putVector(vectors, offset, length)
        putVectors(rest, first = 1)
        return orErrno(Libc.writev(fd, vectorsPointer, rest.count + 1))
    }

    fun receive(fd: Int, into: Slices): Int {
        describe(into)
        memory.putWord(message + Abi.MSG_CONTROL_LENGTH, CONTROL_SIZE.toLong())
        return orErrno(Libc.recvmsg(fd, messagePointer, 0))
    }

    /** The timestamp on the bytes that [receive] has just returned, or 0. A stream has no other control message. */
    fun receivedTimestamp(): Long =
        if (memory.word(message + Abi.MSG_CONTROL_LENGTH) > 0) memory.timeNanos(control + Abi.CMSG_DATA) else 0

    /** Writes to a TCP socket. With [urgent], the last byte that it takes becomes TCP's urgent byte. */
    fun send(fd: Int, data: Slices, urgent: Boolean = false): Int {
        describe(data)
        memory.putWord(message + Abi.MSG_CONTROL_LENGTH, 0)
        return orErrno(Libc.sendmsg(fd, messagePointer, if (urgent) MSG_NOSIGNAL or MSG_OOB else MSG_NOSIGNAL))
    }

    /**
     * Sends a datagram by a raw system call, because on some makers' phones the C library's `sendto` calls a system
     * daemon for every datagram.
     */
    fun sendTo(fd: Int, ipv6Socket: Boolean, to: Endpoint, offset: Int, length: Int): Int {
        val size = bytes.putSocketAddress(value, to, ipv6Socket)
        return orErrno(
            Libc.syscall(Abi.SYS_SENDTO, fd, memory.cursor(offset), length, MSG_NOSIGNAL, valuePointer, size),
        )
    }

    private fun describe(slices: Slices) {
        putVectors(slices, first = 0)
        memory.putWord(message + Abi.MSG_IOV_LENGTH, slices.count.toLong())
    }

    private fun putVectors(slices: Slices, first: Int) {
        for (i in 0 until slices.count) {
            memory.putVector(vectors + (first + i) * Abi.IOVEC_SIZE, slices.offset(i), slices.length(i))
        }
    }

    fun set(fd: Int, option: SocketOption, setting: Int): Int {
        bytes.putInt(value, setting)
        return orErrno(Libc.setsockopt(fd, option.level, option.number, valuePointer, 4))
    }

    /** Returns the socket's pending errno, or 0, and clears it. */
    fun takeError(fd: Int): Int {
        val option = SocketOption.ERROR
        bytes.putInt(valueSize, 4)
        val result = orErrno(Libc.getsockopt(fd, option.level, option.number, valuePointer, valueSizePointer))
        return if (result < 0) -result else bytes.getInt(value)
    }

    /** Reads the kernel's figures for a TCP socket; all zero for any other. The result is valid until the next call. */
    fun tcpInfo(fd: Int): TcpInfo = info.also { it.fetch(fd) }

    /** Has the kernel put an entry into the error queue, and so raise an event, when a write has been acknowledged. */
    fun reportAcknowledgements(fd: Int, isOn: Boolean): Int =
        set(fd, SocketOption.TIMESTAMPING, if (isOn) TIMESTAMPING_TX_ACK or TIMESTAMPING_OPT_TSONLY else 0)

    fun emptyErrorQueue(fd: Int) {
        while (Libc.recvmmsg(fd, blankMessages, BLANK_MESSAGES, MSG_ERRQUEUE, null) == BLANK_MESSAGES) continue
    }

    /** How many bytes the socket has taken that its peer has not acknowledged. */
    fun unacknowledgedBytes(fd: Int): Int = if (Libc.ioctl(fd, SIOCOUTQ, valuePointer) < 0) 0 else bytes.getInt(value)

    fun localAddress(fd: Int, into: Endpoint): Boolean {
        bytes.putInt(valueSize, SOCKET_ADDRESS_SIZE)
        return Libc.getsockname(fd, valuePointer, valueSizePointer) == 0 && bytes.readSocketAddress(value, into)
    }

    fun setNonBlocking(fd: Int): Int {
        bytes.putInt(value, 1)
        return orErrno(Libc.ioctl(fd, FIONBIO, valuePointer))
    }

    fun shutDownWriting(fd: Int): Int = orErrno(Libc.shutdown(fd, SHUT_WR))

    /** Makes [close] reset the connection. */
    fun resetOnClose(fd: Int) {
        bytes.putInt(value, 1).putInt(value + Abi.LINGER_SECONDS, 0)
        Libc.setsockopt(fd, SocketOption.LINGER.level, SocketOption.LINGER.number, valuePointer, Abi.LINGER_SIZE)
    }

    fun close(fd: Int) {
        Libc.close(fd)
    }

    /** The clock of the kernel's packet timestamps. */
    fun wallClockNanos(): Long {
        Libc.clock_gettime(CLOCK_REALTIME, valuePointer)
        return memory.timeNanos(value)
    }

    private companion object {
        const val SOCK_STREAM = 1
        const val SOCK_DGRAM = 2
        const val SHUT_WR = 1
        const val MSG_OOB = 0x1
        const val MSG_NOSIGNAL = 0x4000
        const val SIOCOUTQ = 0x5411
        const val FIONBIO = 0x5421
        const val CLOCK_REALTIME = 0
        const val CONTROL_SIZE = 32
        const val TIMESTAMPING_TX_ACK = 0x200
        const val TIMESTAMPING_OPT_TSONLY = 0x800
        const val BLANK_MESSAGES = 16
    }
}

internal const val NONBLOCK_CLOEXEC = 0x80800
internal const val MSG_ERRQUEUE = 0x2000

/** Reads a `struct timespec`. */
internal fun NativeMemory.timeNanos(at: Int): Long = word(at) * 1_000_000_000 + word(at + Abi.WORD)
