package org.pingless.measure.quic

import okio.ByteString
import org.pingless.measure.tls.Negotiation

/**
 * Follows one QUIC connection attempt from the client's [first] packet, across Retry and version negotiation.
 * Each `on` method returns false, and changes nothing, if the packet belongs to another attempt.
 */
internal class QuicReader(first: QuicPacket, val firstSentAt: Long) {
    private var clientId = first.source

    /** The keys derive from this id: the client's first choice, or the one that a Retry gave it. */
    private var keyId = first.destination
    private var serverId: ByteString? = null
    private val keys = HashMap<Triple<QuicVersion, ByteString, Boolean>, InitialKeys>()
    private val firstKeyId = keyId
    private val sentAt = HashMap<Long, Long>()
    private var fromClient = CryptoStream { negotiation.onClientBytes(it) }
    private val fromServer = CryptoStream { negotiation.onServerBytes(it) }
    private var lastHandshakePacketAt: Long? = null
    private var answered = false

    var negotiation = Negotiation()
        private set

    /** Null until an Initial has been opened, which is the proof that this is QUIC at all. */
    var version: Int? = null
        private set

    var lastSentAt = firstSentAt
        private set

    /** Whether the client repeated itself before any answer had come. */
    var retransmitted = false
        private set

    /**
     * From the client's packet to the server's first answer. Null if there was none, or it is unclear which it
     * answered.
     */
    var rttNanos: Long? = null
        private set

    /** When the server took the connection up or turned it down. A Retry or another version does neither. */
    var decidedAt: Long? = null
        private set

    var handshakeNanos: Long? = null
        private set

    var retried = false
        private set

    var negotiatedVersion = false
        private set

    /** When the server asked for another version, until the client has come back with one. */
    var versionRefusedAt: Long? = null
        private set

    var refused = false
        private set

    /** When the client closed the connection in an Initial. */
    var abandonedAt: Long? = null
        private set

    val isAmbiguous get() = answered && rttNanos == null

    val isSettled get() = handshakeNanos != null || refused || abandonedAt != null

    /** Whether the client's packets of this attempt may be addressed to [id]. */
    fun knows(id: ByteString) = id == keyId || id == firstKeyId || id == serverId

    fun onClientPacket(packet: QuicPacket, nanos: Long): Boolean = when (packet.type) {
        PacketType.INITIAL -> onClientInitial(packet, nanos)

        PacketType.HANDSHAKE -> isToServer(packet).also { if (it) lastHandshakePacketAt = nanos }

        // The Finished is in some Handshake packet, and only a client that has sent it can send this one.
        PacketType.ONE_RTT -> (lastHandshakePacketAt != null && isToServer(packet)).also { if (it) endHandshake() }

        PacketType.UNKNOWN_VERSION -> (packet.destination == keyId).also { if (it) onSending(isNew = false, nanos) }

        else -> false
    }

    private fun isToServer(packet: QuicPacket) = when (packet.type) {
        PacketType.ONE_RTT -> serverId?.let(packet.destination::startsWith) == true
        else -> serverId != null && packet.source == clientId
    }

    /**
     * Ends the handshake at a 1-RTT packet with an unknown connection id, to which a client may switch once it has its
     * keys. Call it only if no other attempt shares the path.
     */
    fun onPacketWithNewId() = endHandshake()

    private fun endHandshake() {
        if (handshakeNanos == null) handshakeNanos = lastHandshakePacketAt?.minus(firstSentAt)
    }

    private fun onClientInitial(packet: QuicPacket, nanos: Long): Boolean {
        val restarts = versionRefusedAt != null && packet.version != version
        if (!restarts && packet.source != clientId) return false
        val initial = open(packet, if (restarts) packet.destination else keyId, ofClient = true)
            // An Initial from before the Retry may cross it on the way.
            ?: return retried && open(packet, firstKeyId, ofClient = true) != null
        if (restarts) restart(packet)
        if (serverId == null) version = packet.version
        if (sentAt.size < MAX_TIMED_PACKETS) sentAt.getOrPut(initial.number) { nanos }
        val isNew = fromClient.add(initial.crypto)
        if (initial.closes) abandonedAt = abandonedAt ?: nanos else onSending(isNew, nanos)
        return true
    }

    private fun restart(packet: QuicPacket) {
        versionRefusedAt = null
        clientId = packet.source
        keyId = packet.destination
        negotiation = Negotiation()
        fromClient = CryptoStream { negotiation.onClientBytes(it) }
    }

    private fun onSending(isNew: Boolean, nanos: Long) {
        // Some clients send their first flight twice over, at once.
        if (!answered && !isNew && nanos - firstSentAt > SAME_FLIGHT_NANOS) retransmitted = true
        lastSentAt = nanos
    }

    fun onServerPacket(packet: QuicPacket, nanos: Long): Boolean {
        if (packet.destination != clientId) return false
        var acknowledged: Long? = null
        when (packet.type) {
            PacketType.VERSION_NEGOTIATION -> {
                if (packet.source != keyId || serverId != null || negotiatedVersion) return false
                negotiatedVersion = true
                versionRefusedAt = nanos
            }

            PacketType.RETRY -> {
                if (serverId != null || retried) return false
                retried = true
                keyId = packet.source
            }

            PacketType.INITIAL -> {
                val initial = open(packet, keyId, ofClient = false) ?: return false
                acknowledged = initial.largestAcknowledged
                fromServer.add(initial.crypto)
                // A close after the ServerHello is the end of a connection, not its refusal.
                if (initial.closes && negotiation.serverHello == null) refused = true
                version = packet.version
                accept(packet, nanos)
            }

            // The server's Initial may have been lost or overtaken.
            PacketType.HANDSHAKE -> accept(packet, nanos)

            else -> return false
        }
        onAnswer(acknowledged, nanos)
        return true
    }

    private fun accept(packet: QuicPacket, nanos: Long) {
        serverId = packet.source
        decidedAt = decidedAt ?: nanos
    }

    /** The server's port is closed. */
    fun onRefusal(nanos: Long) {
        refused = true
        decidedAt = nanos
        onAnswer(null, nanos)
    }

    private fun onAnswer(acknowledged: Long?, nanos: Long) {
        if (answered) return
        answered = true
        rttNanos = (if (retransmitted) sentAt[acknowledged] else firstSentAt)?.let { nanos - it }
    }

    private fun open(packet: QuicPacket, id: ByteString, ofClient: Boolean): Initial? {
        val version = QuicVersion.of(packet.version) ?: return null
        if (keys.size > MAX_KEYS) keys.clear()
        return keys.getOrPut(Triple(version, id, ofClient)) { InitialKeys(version, id, ofClient) }.open(packet)
    }

    private companion object {
        const val SAME_FLIGHT_NANOS = 5_000_000
        const val MAX_TIMED_PACKETS = 64
        const val MAX_KEYS = 8
    }
}
