package org.pingless.measure.quic

import java.nio.ByteBuffer

/**
 * Picks out, on the relay's thread and from five bytes, the datagrams that may belong to a QUIC handshake.
 * All others, a connection's bulk among them, are never copied.
 */
internal class HandshakeFilter {
    /** By a flow's hash: how many more of the app's datagrams to pass, to see its first 1-RTT packet. */
    private val allowance = ByteArray(4096)

    fun wants(fromApp: Boolean, flow: Int, memory: ByteBuffer, offset: Int, length: Int): Boolean {
        val slot = flow and (allowance.size - 1)
        if (length >= 7 && memory.get(offset) < 0) {
            var version = 0
            for (i in 1..4) version = (version shl 8) or (memory.get(offset + i).toInt() and 0xff)
            val isNegotiating = if (fromApp) invitesNegotiation(version) else version == 0
            if (QuicVersion.of(version) != null || isNegotiating) {
                if (fromApp) allowance[slot] = FOLLOWING_DATAGRAMS
                return true
            }
        }
        if (!fromApp || allowance[slot] <= 0) return false
        allowance[slot]--
        return true
    }

    /**
     * Whether a server would answer [version] with Version Negotiation: it is one that RFC 9000 reserves, or a draft.
     */
    private fun invitesNegotiation(version: Int) = (version and 0x0f0f0f0f) == 0x0a0a0a0a || (version shr 8) == -0x10000

    private companion object {
        /** Other connections on the same socket use up some of these. */
        const val FOLLOWING_DATAGRAMS: Byte = 8
    }
}
