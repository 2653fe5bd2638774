package org.pingless.measure

import org.pingless.measure.dot.DnsRecord
import org.pingless.measure.dot.QueryPairing
import org.pingless.measure.tls.TlsReader
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.Timing
import org.pingless.schema.TlsVersion

/** Writes a record for each query of DNS over TLS (RFC 7858), timed from the order of the encrypted TLS records. */
internal class DnsOverTls(private val device: Device, private val sink: MeasurementSink) {
    private val streams = HashMap<Connection, Stream>()

    val deadline: Long? get() = earliest(*streams.values.map { it.deadline }.toTypedArray())

    /** [now] describes the moment of the event, which is the start of any query in it. */
    fun onBytes(event: Event.Streamed, now: AttemptStart) {
        val connection = event.connection
        if (connection.isNoDnsOverTls) return
        val stream = streams.getOrPut(connection) { Stream(connection) }
        stream.add(event, now)
        if (connection.isNoDnsOverTls) {
            connection.isRead = false
            streams.remove(connection)
        }
    }

    fun finish(connection: Connection, now: Long, deviceState: DeviceState) {
        streams.remove(connection)?.settle(now, deviceState)
    }

    /** Ends what is due by [now], or if this [isLast], everything. */
    fun expire(now: Long, deviceState: DeviceState, isLast: Boolean) {
        // The event that tells of the end of such a connection may have been lost too.
        streams.keys.filter { it.isCut }.forEach { finish(it, now, deviceState) }
        for (stream in streams.values) {
            if (isLast || stream.deadline?.let { now - it >= 0 } == true) stream.settle(now, deviceState)
        }
    }

    private inner class Stream(private val connection: Connection) {
        private val tls = TlsReader(::onRecord)
        private val scope = device.scopeOf(connection.path.server.address)
        private var pairing: QueryPairing<AttemptStart>? = null
        private lateinit var latest: AttemptStart
        private var sentFinished = false

        /** The latest moment, up to which an unanswered query has waited. */
        private var nanos = 0L
        private lateinit var deviceState: DeviceState

        val deadline get() = pairing?.deadline

        fun add(event: Event.Streamed, now: AttemptStart) {
            latest = now
            nanos = event.nanos
            deviceState = event.deviceState
            tls.add(event.fromApp, event.payload, event.nanos)
            if (tls.isBroken) connection.isNoDnsOverTls = true
        }

        fun settle(now: Long, deviceState: DeviceState) {
            nanos = now
            this.deviceState = deviceState
            pairing?.settle()
        }

        private fun onRecord(fromClient: Boolean, size: Int, nanos: Long) {
            if (fromClient && size > MAX_QUERIES_SIZE) connection.isNoDnsOverTls = true
            if (size < DnsRecord.MIN_SIZE || connection.isNoDnsOverTls) return
            val is13 = tls.negotiation.version == TlsVersion.TLS_VERSION_1_3
            // TLS 1.3 makes the client's Finished look like data.
            if (is13 && fromClient && !sentFinished) {
                sentFinished = true
                return
            }
            val pairing = pairing ?: QueryPairing(expectsTickets = is13, ::record).also { pairing = it }
            pairing.add(DnsRecord(isQuery = fromClient, size, nanos, latest))
        }

        private fun record(query: DnsRecord<AttemptStart>, answer: DnsRecord<AttemptStart>?) {
            // Its answer may be among the bytes that were missed.
            if (answer == null && connection.isCut) return sink.dropped(1)
            // The kernel's stamp on an answer can be older than a query that was read before it.
            val rttUs = answer?.let { it.nanos - query.nanos }?.takeIf { it >= 0 }?.let(::microseconds)
            val start = query.context
            val server = connection.path.server
            sink.add(
                Measurement(
                    timeMs = start.timeMs,
                    kind = Kind.KIND_DNS,
                    outcome = if (answer != null) Outcome.OUTCOME_OK else outcomeOfSilence(nanos - query.nanos),
                    address = server.address,
                    port = server.port,
                    app = start.owner?.app,
                    rttUs = rttUs,
                    timing = if (rttUs != null) Timing.TIMING_EVENT_LOOP else Timing.TIMING_UNSPECIFIED,
                    waitUs = rttUs,
                    flags = start.flagsUntil(answer?.context?.deviceState ?: deviceState) +
                        tls.negotiation.clientHello?.resolverFlags.orEmpty() +
                        setOfNotNull(
                            Flag.FLAG_INFERRED,
                            Flag.FLAG_DNS_OVER_TLS,
                            Flag.FLAG_AMBIGUOUS.takeIf { answer != null && rttUs == null },
                        ),
                    resolverScope = scope,
                ).withLoad(start),
            )
        }
    }

    private companion object {
        /** Thirty padded queries at once. A client that writes more uses the port for something else. */
        const val MAX_QUERIES_SIZE = 4096
    }
}
