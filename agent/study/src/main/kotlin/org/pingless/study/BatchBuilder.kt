package org.pingless.study

import com.squareup.wire.WireEnum
import okio.Buffer
import okio.ByteString
import okio.ByteString.Companion.toByteString
import org.pingless.measure.Measurement
import org.pingless.schema.App
import org.pingless.schema.Batch
import org.pingless.schema.Clock
import org.pingless.schema.Columns
import org.pingless.schema.Coverage
import org.pingless.schema.Session
import java.net.Inet4Address

/** `Clock.boot`. Hashing it with the key keeps two studies from recognising one device by it. */
internal fun bootNumber(publicKey: ByteArray, bootId: String): Long =
    Buffer().write(publicKey).writeUtf8(bootId).sha256().asByteBuffer().long

/** Turns rows into columns. The privacy filter is applied here, so no batch can be built without it. */
internal class BatchBuilder(private val domains: DomainList = DomainList(emptyList())) {
    private class Row(val record: Measurement, val session: Int, val clock: Int)

    private class Table<T : Any> {
        private val positions = LinkedHashMap<T, Int>()
        val values: List<T> get() = positions.keys.toList()

        fun refer(value: T?): Int = if (value == null) 0 else positions.getOrPut(value) { positions.size + 1 }
    }

    private val rows = ArrayList<Row>()
    private val coverage = ArrayList<Coverage>()
    private val strings = Table<String>()
    private val addresses = Table<ByteString>()
    private val apps = Table<App>()
    private val sessions = Table<Session>()
    private val clocks = Table<Clock>()

    /** @param mayBeNamed is false if the study's list left its domain out when it was measured. */
    fun addRecord(record: Measurement, session: Session, clock: Clock, mayBeNamed: Boolean = true) {
        val disclosed = record.disclosed() ?: return
        addDisclosed(if (mayBeNamed) disclosed else disclosed.unnamed(), session, clock)
    }

    /** The same records under the same number, with no more names than this builder's list allows. */
    fun rebuild(batch: Batch): Batch {
        val columns = checkNotNull(batch.columns)
        batch.records().forEachIndexed { row, record ->
            addDisclosed(record, batch.sessions[columns.session[row] - 1], batch.clocks[columns.clock[row] - 1])
        }
        batch.coverage.forEach {
            addCoverage(it.start_s, it.duration_s.toLong(), batch.sessions[it.session - 1], batch.clocks[it.clock - 1])
        }
        return build(batch.number, batch.agent_version, batch.dropped_records)
    }

    fun addCoverage(startS: Long, durationS: Long, session: Session, clock: Clock) {
        coverage.add(Coverage(sessions.refer(session), clocks.refer(clock), startS, durationS.toInt()))
    }

    fun build(number: Long = 0, agentVersion: String = "", droppedRecords: Long = 0): Batch {
        val columns = columns() // Fills the tables.
        return Batch(
            number = number,
            agent_version = agentVersion,
            record_count = rows.size,
            columns = columns,
            strings = strings.values,
            addresses = addresses.values,
            apps = apps.values,
            sessions = sessions.values,
            clocks = clocks.values,
            coverage = coverage,
            dropped_records = droppedRecords,
        )
    }

    private fun addDisclosed(record: Measurement, session: Session, clock: Clock) {
        val narrowed = if (domains.allows(record.domain)) record else record.unnamed()
        rows.add(Row(narrowed, sessions.refer(session), clocks.refer(clock)))
    }

    private fun columns() = Columns(
        time_delta_s = (listOf(0L) + rows.map { it.record.timeMs / 1000 }).zipWithNext { before, now -> now - before },
        clock = rows.map { it.clock },
        session = rows.map { it.session },
        kind = rows.map { it.record.kind },
        outcome = rows.map { it.record.outcome },
        flags = numbers { flags.sumOf { it.value } },
        app = numbers { apps.refer(app) },
        domain = numbers { strings.refer(domain) },
        domain_source = choices { domainSource },
        address = numbers { addresses.refer(address.takeUnless { it.isAnyLocalAddress }?.address?.toByteString()) },
        port = numbers { port },
        ip_version = numbers { if (address is Inet4Address) 4 else 6 },
        rtt_us = durations { rttUs },
        timing = choices { timing },
        wait_beyond_rtt_us = durations { waitUs?.minus(rttUs ?: 0) },
        dns_type = numbers { dnsType },
        resolver_scope = choices { resolverScope },
        tls_version = choices { tlsVersion },
        resumption = choices { resumption },
        alpn = numbers { strings.refer(alpn) },
        tls_first_byte_us = durations { tlsFirstByteUs },
        tls_handshake_us = durations { tlsHandshakeUs },
        quic_version = numbers { quicVersion },
    )

    private fun numbers(field: Measurement.() -> Int?): List<Int> =
        rows.map { it.record.field() ?: 0 }.takeIf { column -> column.any { it != 0 } }.orEmpty()

    /** Zero means unknown, so a known duration is at least 1. */
    private fun durations(field: Measurement.() -> Long?) =
        numbers { field()?.coerceIn(1, Int.MAX_VALUE.toLong())?.toInt() }

    private fun <T : WireEnum> choices(field: Measurement.() -> T): List<T> =
        rows.map { it.record.field() }.takeIf { column -> column.any { it.value != 0 } }.orEmpty()
}
