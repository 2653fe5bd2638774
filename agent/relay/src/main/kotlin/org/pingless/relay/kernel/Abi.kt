package org.pingless.relay.kernel

import com.sun.jna.Native
import com.sun.jna.Platform

/**
 * Structure layouts on x86-64, AArch64 and 32-bit ARM, which are all little-endian. `AbiTest` compares every named
 * number in this package with the headers of all three.
 */
internal object Abi {
    /** The size of a pointer, `long` and `size_t`. */
    @JvmField val WORD = Native.POINTER_SIZE

    // x86 packs struct epoll_event; ARM aligns its 64-bit member.
    @JvmField val EPOLL_DATA = if (Platform.isIntel()) 4 else 8

    @JvmField val EPOLL_EVENT_SIZE = EPOLL_DATA + 8

    @JvmField val IOVEC_SIZE = 2 * WORD

    @JvmField val MSG_NAME_LENGTH = WORD

    @JvmField val MSG_IOV = 2 * WORD

    @JvmField val MSG_IOV_LENGTH = 3 * WORD

    @JvmField val MSG_CONTROL = 4 * WORD

    @JvmField val MSG_CONTROL_LENGTH = 5 * WORD

    @JvmField val MMSG_LENGTH = 7 * WORD

    @JvmField val MMSG_SIZE = 8 * WORD

    @JvmField val CMSG_LEVEL = WORD

    @JvmField val CMSG_TYPE = WORD + 4

    @JvmField val CMSG_DATA = WORD + 8

    @JvmField val SYS_SENDTO = when {
        Platform.isIntel() -> if (WORD == 8) 44 else 369
        else -> if (WORD == 8) 206 else 290
    }

    const val EE_ORIGIN = 4
    const val EE_TYPE = 5
    const val EE_CODE = 6
    const val EE_INFO = 8
    const val EE_OFFENDER = 16

    const val SIN_PORT = 2
    const val SIN_ADDR = 4
    const val SIN_ZERO = 8
    const val SIN_SIZE = 16
    const val SIN6_FLOWINFO = 4
    const val SIN6_ADDR = 8
    const val SIN6_SCOPE_ID = 24

    const val LINGER_SECONDS = 4
    const val LINGER_SIZE = 8

    const val TCPI_PROBES = 3
    const val TCPI_BACKOFF = 4
    const val TCPI_OPTIONS = 5
    const val TCPI_OPT_TIMESTAMPS = 1
    const val TCPI_SND_MSS = 16
    const val TCPI_SACKED = 28
    const val TCPI_LAST_DATA_RECV = 52
    const val TCPI_LAST_ACK_RECV = 56
    const val TCPI_RTT = 68
    const val TCPI_SND_CWND = 80
    const val TCPI_ADVMSS = 84
    const val TCPI_RCV_RTT = 92
    const val TCPI_TOTAL_RETRANS = 100
}

internal object Errno {
    const val EPERM = 1
    const val EINTR = 4
    const val EAGAIN = 11
    const val EACCES = 13
    const val EMFILE = 24
    const val EPIPE = 32
    const val EMSGSIZE = 90
    const val EAFNOSUPPORT = 97
    const val ENETUNREACH = 101
    const val ECONNABORTED = 103
    const val ECONNRESET = 104
    const val ENOBUFS = 105
    const val ETIMEDOUT = 110
    const val ECONNREFUSED = 111
    const val EHOSTDOWN = 112
    const val EHOSTUNREACH = 113
    const val EINPROGRESS = 115
}

/** Bits of an epoll event. */
internal object Ready {
    const val IN = 0x1
    const val URGENT = 0x2
    const val OUT = 0x4
    const val ERROR = 0x8
    const val HANG_UP = 0x10
    const val PEER_CLOSED = 0x2000
    const val EDGE = 1 shl 31
}

internal enum class SocketOption(val level: Int, val number: Int) {
    ERROR(1, 4),
    BROADCAST(1, 6),
    RECEIVE_BUFFER(1, 8),
    KEEP_ALIVE(1, 9),
    LINGER(1, 13),
    TIMESTAMP_NS(1, 35),
    TIMESTAMPING(1, 37),
    IP_TOS(0, 1),
    IP_TTL(0, 2),
    IP_MTU_DISCOVER(0, 10),
    IP_RECEIVE_ERRORS(0, 11),
    IP_RECEIVE_TTL(0, 12),
    IP_RECEIVE_TOS(0, 13),
    IPV6_HOPS(41, 16),
    IPV6_MTU_DISCOVER(41, 23),
    IPV6_RECEIVE_ERRORS(41, 25),
    IPV6_ONLY(41, 26),
    IPV6_RECEIVE_HOP_LIMIT(41, 51),
    IPV6_HOP_LIMIT(41, 52),
    IPV6_RECEIVE_TRAFFIC_CLASS(41, 66),
    IPV6_TRAFFIC_CLASS(41, 67),
    TCP_NO_DELAY(6, 1),
    TCP_KEEP_IDLE(6, 4),
    TCP_KEEP_INTERVAL(6, 5),
    TCP_KEEP_COUNT(6, 6),
    TCP_SYN_COUNT(6, 7),
    TCP_INFO(6, 11),
}
