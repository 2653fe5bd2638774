package org.pingless.measure

import org.pingless.measure.quic.PacketType
import org.pingless.measure.quic.QuicPacket
import org.pingless.measure.quic.QuicReader
import org.pingless.measure.tls.onlyProtocol
import org.pingless.relay.api.FlowPath
import org.pingless.relay.api.PathResult
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.Timing

/** Sorts datagrams into QUIC connection attempts, several of which may share a socket, and writes their records. */
internal class QuicAttempts(
    private val device: Device,
    private val names: DnsNameCache,
    private val sink: MeasurementSink,
    private val flows: FlowReports,
) {
    private class Attempt(val path: FlowPath, val reader: QuicReader, val start: AttemptStart) {
        var end = start.deviceState
        var lastPacketAt = 0L

        /**
         * A recorded attempt is kept for minutes, so that a late copy of its Initial is not taken for a new attempt.
         */
        var isRecorded = false
    }

    private val byPath = HashMap<FlowPath, MutableList<Attempt>>()

    /** In order of their last packets. */
    private val all = LinkedHashSet<Attempt>()

    val deadline: Long? get() = all.firstOrNull { !it.isRecorded }?.let { it.lastPacketAt + PATIENCE_NANOS }

    /** Whether the datagram could begin an attempt, and so needs its owner. */
    fun mayBegin(event: Event.Sent): Boolean {
        val packet = QuicPacket.split(event.payload).firstOrNull() ?: return false
        return canBegin(packet, event) && byPath[event.path].orEmpty().none { it.reader.knows(packet.destination) }
    }

    fun onSent(event: Event.Sent, start: () -> AttemptStart) {
        for (packet in QuicPacket.split(event.payload)) {
            val attempts = byPath[event.path].orEmpty()
            val attempt = attempts.lastOrNull { it.reader.onClientPacket(packet, event.nanos) } ?: when {
                packet.type == PacketType.ONE_RTT -> attempts.singleOrNull()?.apply { reader.onPacketWithNewId() }
                canBegin(packet, event) -> begin(packet, event, start())
                else -> null
            }
            attempt?.let { advance(it, event) }
        }
    }

    fun onReceived(event: Event.Received) {
        for (packet in QuicPacket.split(event.payload)) {
            byPath[event.path]?.lastOrNull { it.reader.onServerPacket(packet, event.nanos) }?.let { advance(it, event) }
        }
    }

    fun onFailure(event: Event.Failed) {
        for (attempt in byPath[event.path].orEmpty().filter { !it.isRecorded && it.reader.decidedAt == null }) {
            if (event.result == PathResult.REFUSED) attempt.reader.onRefusal(event.nanos)
            attempt.end = event.deviceState
            record(attempt, event.nanos, event.result)
        }
    }

    /** Ends what is due by [now], or if this [isLast], everything. */
    fun expire(now: Long, deviceState: DeviceState, isLast: Boolean) {
        for (attempt in all.takeWhile { isLast || now - it.lastPacketAt >= PATIENCE_NANOS }) {
            if (attempt.reader.decidedAt == null) attempt.end = deviceState
            record(attempt, now)
            if (!attempt.isRecorded || now - attempt.lastPacketAt >= MEMORY_NANOS) remove(attempt)
        }
    }

    /** Drops open attempts without a record, because their answers may have been missed and would pass for timeouts. */
    fun discard() {
        val open = all.filter { !it.isRecorded && it.reader.version != null }.onEach { it.isRecorded = true }
        if (open.isNotEmpty()) sink.dropped(open.size)
    }

    /**
     * Whether [packet] can open a connection. A client must pad its first datagrams, and choose an id of at least 8
     * bytes (RFC 9000, 14.1 and 7.2).
     */
    private fun canBegin(packet: QuicPacket, event: Event.Sent) =
        (packet.type == PacketType.INITIAL || packet.type == PacketType.UNKNOWN_VERSION) &&
            event.payload.size >= MIN_FIRST_DATAGRAM && packet.destination.size >= MIN_FIRST_ID

    private fun begin(packet: QuicPacket, event: Event.Sent, start: AttemptStart): Attempt? {
        val reader = QuicReader(packet, event.nanos)
        if (!reader.onClientPacket(packet, event.nanos)) return null
        if (!makeRoom(all, MAX_ATTEMPTS) || !makeRoom(byPath[event.path].orEmpty(), MAX_ATTEMPTS_PER_PATH)) {
            sink.dropped(1)
            return null
        }
        return Attempt(event.path, reader, start).also { byPath.getOrPut(event.path, ::ArrayList).add(it) }
    }

    private fun makeRoom(among: Collection<Attempt>, limit: Int) =
        among.size < limit || among.firstOrNull { it.isRecorded }?.also(::remove) != null

    private fun advance(attempt: Attempt, event: Event) {
        all.remove(attempt)
        all.add(attempt)
        attempt.lastPacketAt = event.nanos
        attempt.end = event.deviceState
        if (attempt.reader.isSettled) record(attempt, event.nanos)
    }

    private fun remove(attempt: Attempt) {
        all.remove(attempt)
        val others = byPath.getValue(attempt.path).apply { remove(attempt) }
        if (others.isEmpty()) byPath.remove(attempt.path)
    }

    private fun record(attempt: Attempt, now: Long, failure: PathResult? = null) {
        val reader = attempt.reader
        if (attempt.isRecorded || reader.version == null) return
        attempt.isRecorded = true
        val outcome = when {
            failure != null -> outcomeOf(failure)
            reader.refused || reader.versionRefusedAt != null -> Outcome.OUTCOME_REFUSED
            reader.decidedAt != null -> Outcome.OUTCOME_OK
            else -> outcomeOfSilence(now - reader.firstSentAt)
        }
        val endedAt = reader.decidedAt ?: reader.versionRefusedAt ?: now.takeIf { failure != null }
            ?: reader.abandonedAt
            ?: reader.lastSentAt.takeIf { reader.retransmitted || reader.retried || reader.negotiatedVersion }
        val server = attempt.path.server
        val negotiation = reader.negotiation
        val measurement = Measurement(
            timeMs = attempt.start.timeMs,
            kind = Kind.KIND_QUIC,
            outcome = outcome,
            address = server.address,
            port = server.port,
            app = attempt.start.owner?.app,
            rttUs = reader.rttNanos?.let(::microseconds),
            timing = when {
                reader.rttNanos == null -> Timing.TIMING_UNSPECIFIED
                failure == PathResult.REFUSED -> Timing.TIMING_EVENT_LOOP
                else -> Timing.TIMING_KERNEL_RECEIVE
            },
            waitUs = endedAt?.let { microseconds(it - reader.firstSentAt) },
            flags = attempt.start.flagsUntil(attempt.end) + negotiation.flags + setOfNotNull(
                Flag.FLAG_RETRANSMITTED.takeIf { reader.retransmitted },
                Flag.FLAG_AMBIGUOUS.takeIf { reader.isAmbiguous },
                Flag.FLAG_NO_ROUTE.takeIf { failure == PathResult.NO_ROUTE },
                Flag.FLAG_QUIC_RETRY.takeIf { reader.retried },
                Flag.FLAG_QUIC_VERSION_NEGOTIATION.takeIf { reader.negotiatedVersion },
            ),
            tlsVersion = negotiation.version,
            resumption = negotiation.resumption,
            // The server's choice is encrypted, but QUIC cannot finish a handshake without one.
            alpn = negotiation.clientHello?.onlyProtocol?.takeIf { reader.handshakeNanos != null },
            tlsHandshakeUs = reader.handshakeNanos?.let(::microseconds),
            quicVersion = reader.version,
        ).withResolver(negotiation.clientHello, device).withLoad(attempt.start)
            .withName(names.choose(attempt.start, negotiation.clientHello, server.address))
        flows.onQuicAttempt(attempt.path, measurement)
        sink.add(measurement)
    }

    private companion object {
        const val MIN_FIRST_DATAGRAM = 1200
        const val MIN_FIRST_ID = 8
        const val MAX_ATTEMPTS = 1024
        const val MAX_ATTEMPTS_PER_PATH = 64
        const val PATIENCE_NANOS = 10_000_000_000
        const val MEMORY_NANOS = 300_000_000_000
    }
}
