package org.pingless.relay.kernel

import org.pingless.relay.wire.u8

/** The kernel's `struct tcp_info` for the socket that was asked last. */
internal class TcpInfo(memory: NativeMemory) {
    private val bytes = memory.bytes
    private val at = memory.reserve(SIZE)
    private val pointer = memory.pointer(at)
    private val size = memory.reserve(4)
    private val sizePointer = memory.pointer(size)

    val unansweredProbes get() = bytes.u8(at + Abi.TCPI_PROBES)

    /** Whether a timer for a retransmission or a window probe has run out since the socket last made progress. */
    val isBackingOff get() = bytes.u8(at + Abi.TCPI_BACKOFF) > 0

    /** How long ago the peer last sent an acknowledgement, even a duplicate. */
    val silenceMs get() = bytes.getInt(at + Abi.TCPI_LAST_ACK_RECV)

    /** How long ago the peer last sent data that was in order. */
    val dataSilenceMs get() = bytes.getInt(at + Abi.TCPI_LAST_DATA_RECV)

    val hasTimestamps get() = bytes.u8(at + Abi.TCPI_OPTIONS) and Abi.TCPI_OPT_TIMESTAMPS != 0

    /** The most data in one packet to the peer. */
    val payloadSize get() = bytes.getInt(at + Abi.TCPI_SND_MSS)

    /** The most data in one packet on the device's own link. */
    val linkPayloadSize get() = bytes.getInt(at + Abi.TCPI_ADVMSS)

    /** How many packets the peer has acknowledged selectively. */
    val packetsBeyondLoss get() = bytes.getInt(at + Abi.TCPI_SACKED)

    /** In packets. */
    val congestionWindow get() = bytes.getInt(at + Abi.TCPI_SND_CWND)
    val rttUs get() = bytes.getInt(at + Abi.TCPI_RTT)
    val receiverRttUs get() = bytes.getInt(at + Abi.TCPI_RCV_RTT)
    val retransmissions get() = bytes.getInt(at + Abi.TCPI_TOTAL_RETRANS)

    fun fetch(fd: Int) {
        bytes.putInt(size, SIZE)
        if (Libc.getsockopt(fd, SocketOption.TCP_INFO.level, SocketOption.TCP_INFO.number, pointer, sizePointer) < 0) {
            for (i in 0 until SIZE) bytes.put(at + i, 0)
        }
    }

    private companion object {
        const val SIZE = 104
    }
}
