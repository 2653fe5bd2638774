package org.pingless.measure

import org.pingless.measure.http.HostReader
import org.pingless.measure.tls.TlsReader
import org.pingless.relay.api.Handshake
import org.pingless.relay.api.PathResult
import org.pingless.schema.DomainSource
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.Timing

/** Writes one record for each TCP attempt. An established one waits, as a TLS handshake or a Host header may follow. */
internal class TcpAttempts(
    private val device: Device,
    private val names: DnsNameCache,
    private val sink: MeasurementSink,
) {
    private class Waiting(val connection: Connection, val handshake: Handshake, var end: DeviceState, var due: Long) {
        var tls: TlsReader? = null
        var http: HostReader? = null
    }

    /**
     * Established connections before their first bytes, and those in a TLS handshake or a request's headers. Each map
     * is in order of deadline.
     */
    private val silent = LinkedHashMap<Connection, Waiting>()
    private val negotiating = LinkedHashMap<Connection, Waiting>()

    val deadline: Long? get() = earliest(silent.values.firstOrNull()?.due, negotiating.values.firstOrNull()?.due)

    fun onSettled(event: Event.Settled) {
        val waiting = Waiting(event.connection, event.handshake, event.deviceState, event.nanos + HELLO_PATIENCE_NANOS)
        if (event.handshake.isEstablished && !event.connection.path.isDns) {
            silent[event.connection] = waiting
        } else {
            sink.add(measurement(waiting))
        }
    }

    fun onBytes(event: Event.Streamed) {
        silent.remove(event.connection)?.let {
            if (event.connection.mayBeHttp) it.http = HostReader() else it.tls = TlsReader()
            it.due = event.nanos + HANDSHAKE_PATIENCE_NANOS
            negotiating[event.connection] = it
        }
        val waiting = negotiating[event.connection] ?: return
        waiting.http?.add(event.payload)
        waiting.tls?.add(event.fromApp, event.payload, event.nanos)
        if (waiting.tls?.isMalformed == false) waiting.end = event.deviceState
        if (waiting.http?.isSettled == true || waiting.tls?.isSettled == true) finish(event.connection)
    }

    /** Writes the record with what is known by now. */
    fun finish(connection: Connection) {
        val waiting = silent.remove(connection) ?: negotiating.remove(connection) ?: return
        // The queries of DNS over TLS are yet to come.
        if (!connection.path.isEncryptedDns) connection.isRead = false
        if (!connection.isToPeer) sink.add(measurement(waiting).also { connection.attempt = it })
    }

    /** Finishes what is due by [now], or with null, everything. */
    fun expire(now: Long?) {
        for (table in listOf(silent, negotiating)) {
            table.values.takeWhile { now == null || now - it.due >= 0 }.forEach { finish(it.connection) }
        }
    }

    private fun measurement(waiting: Waiting): Measurement {
        val start = checkNotNull(waiting.connection.start)
        val plain = plainMeasurement(waiting, start)
        val tls = waiting.tls ?: return plain.withName(names.chooseForHttp(start, waiting.http?.host))
        val named = plain.withName(names.choose(start, tls.negotiation.clientHello, plain.address))
        if (tls.isMalformed) return named
        return named.copy(
            flags = named.flags + tls.negotiation.flags,
            tlsVersion = tls.negotiation.version,
            resumption = tls.negotiation.resumption,
            alpn = tls.negotiation.serverHello?.protocol,
            tlsFirstByteUs = tls.firstByteNanos?.let(::microseconds),
            tlsHandshakeUs = tls.handshakeNanos?.let(::microseconds),
        ).withResolver(tls.negotiation.clientHello, device)
    }

    private fun plainMeasurement(waiting: Waiting, start: AttemptStart): Measurement {
        val handshake = waiting.handshake
        val result = handshake.result
        // The kernel has no sample of a refusal, so that is timed by the relay's clock.
        val elapsed = handshake.elapsedNanos
        val (rttUs, timing) = when {
            handshake.kernelRttUs > 0 -> handshake.kernelRttUs.toLong() to Timing.TIMING_KERNEL_TCP

            result == PathResult.REFUSED && !handshake.retransmitted && elapsed != null ->
                microseconds(elapsed) to Timing.TIMING_EVENT_LOOP

            else -> null to Timing.TIMING_UNSPECIFIED
        }
        val answered = result == PathResult.CONNECTED || result == PathResult.REFUSED
        val server = waiting.connection.path.server
        return Measurement(
            timeMs = start.timeMs,
            kind = Kind.KIND_TCP,
            outcome = when {
                !handshake.abandoned -> outcomeOf(result)
                result == PathResult.UNANSWERED -> outcomeOfSilence(handshake.waitNanos)
                else -> Outcome.OUTCOME_ABORTED
            },
            address = server.address,
            port = server.port,
            app = start.owner?.app,
            rttUs = rttUs,
            timing = timing,
            waitUs = handshake.waitNanos.takeIf { it > 0 }?.let(::microseconds),
            flags = start.flagsUntil(waiting.end) + setOfNotNull(
                Flag.FLAG_RETRANSMITTED.takeIf { handshake.retransmitted },
                Flag.FLAG_AMBIGUOUS.takeIf { handshake.retransmitted && answered && rttUs == null },
                Flag.FLAG_NO_ROUTE.takeIf { result == PathResult.NO_ROUTE },
            ),
        ).withName(start.name).withLoad(start)
    }

    private companion object {
        const val HELLO_PATIENCE_NANOS = 5_000_000_000
        const val HANDSHAKE_PATIENCE_NANOS = 30_000_000_000
    }
}

internal val Handshake.isEstablished get() = result == PathResult.CONNECTED && !abandoned

internal fun Measurement.withName(name: KnownName?) =
    copy(domain = name?.domain, domainSource = name?.source ?: DomainSource.DOMAIN_SOURCE_UNSPECIFIED)

/** The earliest of some times of [System.nanoTime], which may wrap around. */
internal fun earliest(vararg deadlines: Long?): Long? =
    deadlines.filterNotNull().reduceOrNull { first, other -> if (other - first < 0) other else first }
