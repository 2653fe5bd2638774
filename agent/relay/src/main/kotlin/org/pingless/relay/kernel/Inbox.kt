package org.pingless.relay.kernel

import org.pingless.relay.wire.Endpoint
import org.pingless.relay.wire.IpMarks
import org.pingless.relay.wire.u8

/**
 * Receives datagrams and entries of a socket's error queue. What a call received is valid until the
 * next call. Each payload has [HEADROOM] free bytes before it, for the headers that go to the TUN.
 */
internal class Inbox(private val memory: NativeMemory) {
    private val bytes = memory.bytes
    private val messages = memory.reserve(CAPACITY * Abi.MMSG_SIZE)
    private val messagesPointer = memory.pointer(messages)
    private val names = IntArray(CAPACITY) { memory.reserve(SOCKET_ADDRESS_SIZE) }
    private val controls = IntArray(CAPACITY) { memory.reserve(CONTROL_SIZE) }
    private val vectors = IntArray(CAPACITY) { memory.reserve(Abi.IOVEC_SIZE) }
    private val payloads = IntArray(CAPACITY) { memory.reserve(HEADROOM + PAYLOAD_SIZE) + HEADROOM }

    /** How many headers the kernel has overwritten with the sizes of what it delivered. */
    private var used = CAPACITY

    init {
        for (i in 0 until CAPACITY) {
            memory.putVector(vectors[i], payloads[i], PAYLOAD_SIZE)
            memory.putPointer(message(i), names[i])
            memory.putPointer(message(i) + Abi.MSG_IOV, vectors[i])
            memory.putWord(message(i) + Abi.MSG_IOV_LENGTH, 1)
            memory.putPointer(message(i) + Abi.MSG_CONTROL, controls[i])
        }
    }

    /** Reads the datagrams that wait in a socket, or [onlyOne]. Returns their number, or minus an errno. */
    fun receive(fd: Int, onlyOne: Boolean = false): Int {
        restoreSizes()
        val most = if (onlyOne) 1 else CAPACITY
        return orErrno(Libc.recvmmsg(fd, messagesPointer, most, 0, null)).also { used = maxOf(it, 0) }
    }

    /**
     * Takes one entry of the error queue, or returns null. Entry 0 then has the peer and as much of
     * the failed datagram as the error quoted.
     */
    fun receiveError(fd: Int): SocketError? {
        restoreSizes()
        val length = Libc.recvmsg(fd, messagesPointer, MSG_ERRQUEUE)
        if (length < 0) return null
        used = 1
        bytes.putInt(message(0) + Abi.MMSG_LENGTH, length)
        val at = maxOf(control(0, SocketOption.IP_RECEIVE_ERRORS), control(0, SocketOption.IPV6_RECEIVE_ERRORS))
        if (at < 0) return null
        return SocketError(
            errno = bytes.getInt(at),
            origin = bytes.u8(at + Abi.EE_ORIGIN),
            type = bytes.u8(at + Abi.EE_TYPE),
            code = bytes.u8(at + Abi.EE_CODE),
            info = bytes.getInt(at + Abi.EE_INFO),
            router = Endpoint().takeIf { bytes.readSocketAddress(at + Abi.EE_OFFENDER, it) },
        )
    }

    fun offset(index: Int): Int = payloads[index]

    fun length(index: Int): Int = bytes.getInt(message(index) + Abi.MMSG_LENGTH)

    fun peer(index: Int, into: Endpoint): Boolean = bytes.readSocketAddress(names[index], into)

    /** When the kernel received the datagram by the wall clock, or 0. */
    fun timestampNanos(index: Int): Long {
        val at = control(index, SocketOption.TIMESTAMP_NS)
        return if (at < 0) 0 else memory.timeNanos(at)
    }

    /** The marks that a datagram of that family arrived with, or the defaults if its socket did not ask for them. */
    fun marks(index: Int, ipv6: Boolean): IpMarks {
        val hopLimit = control(index, if (ipv6) SocketOption.IPV6_HOP_LIMIT else SocketOption.IP_TTL)
        val trafficClass = control(index, if (ipv6) SocketOption.IPV6_TRAFFIC_CLASS else SocketOption.IP_TOS)
        if (hopLimit < 0 || trafficClass < 0) return IpMarks.DEFAULT
        // Each is a byte or a little-endian int.
        return IpMarks(bytes.u8(hopLimit), bytes.u8(trafficClass))
    }

    private fun message(index: Int) = messages + index * Abi.MMSG_SIZE

    private fun restoreSizes() {
        for (i in 0 until used) {
            bytes.putInt(message(i) + Abi.MSG_NAME_LENGTH, SOCKET_ADDRESS_SIZE)
            memory.putWord(message(i) + Abi.MSG_CONTROL_LENGTH, CONTROL_SIZE.toLong())
        }
        used = 0
    }

    /** The offset of the data in the control message that is numbered like [option], or -1. */
    private fun control(index: Int, option: SocketOption): Int {
        var at = controls[index]
        val end = at + memory.word(message(index) + Abi.MSG_CONTROL_LENGTH).toInt()
        while (at + Abi.CMSG_DATA <= end) {
            val level = bytes.getInt(at + Abi.CMSG_LEVEL)
            if (level == option.level && bytes.getInt(at + Abi.CMSG_TYPE) == option.number) return at + Abi.CMSG_DATA
            at += (memory.word(at).toInt() + Abi.WORD - 1) and -Abi.WORD
        }
        return -1
    }

    private companion object {
        const val CAPACITY = 16
        const val HEADROOM = 64
        const val PAYLOAD_SIZE = 65536
        const val CONTROL_SIZE = 256
    }
}

/** A `struct sock_extended_err`. [type], [code] and [router] are those of the ICMP message, if there was one. */
internal class SocketError(
    val errno: Int,
    private val origin: Int,
    val type: Int,
    val code: Int,
    /** The path's MTU, for EMSGSIZE. */
    val info: Int,
    val router: Endpoint?,
) {
    val isLocal get() = origin == ORIGIN_LOCAL
    val isIcmpv6 get() = origin == ORIGIN_ICMP6

    private companion object {
        const val ORIGIN_LOCAL = 1
        const val ORIGIN_ICMP6 = 3
    }
}
