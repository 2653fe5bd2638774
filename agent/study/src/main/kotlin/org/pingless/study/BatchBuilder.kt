package org.pingless.study

import okio.Buffer
import org.pingless.measure.Measurement
import org.pingless.schema.Batch
import org.pingless.schema.Clock
import org.pingless.schema.Coverage
import org.pingless.schema.Kind
import org.pingless.schema.Session
import java.net.Inet4Address

/** `Clock.boot`. Hashing it with the key keeps two studies from recognising one device by it. */
internal fun bootNumber(publicKey: ByteArray, bootId: String): Long =
    Buffer().write(publicKey).writeUtf8(bootId).sha256().asByteBuffer().long

/** Transfers go by their start, since the order in which they were recorded would hint at how long each took. */
private val LIKE_TOGETHER =
    compareBy<Measurement>({ it.kind }, { it.dnsType }, { it.tlsVersion }, { it.address is Inet4Address })
        .thenBy { if (it.kind == Kind.KIND_TRANSFER) it.timeMs else 0 }

/** Encodes a batch for sending. With like records together, many columns become runs, which compress well. */
internal fun Batch.packed(): ByteArray = BatchBuilder().rebuild(this, LIKE_TOGETHER).encode()

/** Turns rows into columns. The privacy filter is applied here, so no batch can be built without it. */
internal class BatchBuilder(private val allowance: Allowance = Allowance()) {
    private class Row(val record: Measurement, val session: Int, val clock: Int)

    private val rows = ArrayList<Row>()
    private val coverage = ArrayList<Coverage>()
    private val sessions = BatchTable<Session>()
    private val clocks = BatchTable<Clock>()

    /** @param mark says what the terms allowed when the record was measured. */
    fun addRecord(record: Measurement, session: Session, clock: Clock, mark: Long = allowance.mark(record)) {
        addDisclosed(record.disclosed()?.asMarked(mark) ?: return, session, clock)
    }

    /** The same records under the same number, with no more than this builder's terms allow. */
    fun rebuild(batch: Batch, order: Comparator<Measurement>? = null): Batch {
        val columns = checkNotNull(batch.columns)
        batch.records().forEachIndexed { row, record ->
            addDisclosed(record, batch.sessions[columns.session[row] - 1], batch.clocks[columns.clock[row] - 1])
        }
        if (order != null) rows.sortWith(compareBy(order) { it.record })
        batch.coverage.forEach {
            addCoverage(it.start_s, it.duration_s.toLong(), batch.sessions[it.session - 1], batch.clocks[it.clock - 1])
        }
        return build(batch.number, batch.agent_version, batch.dropped_records)
    }

    fun addCoverage(startS: Long, durationS: Long, session: Session, clock: Clock) {
        coverage.add(Coverage(sessions.refer(session), clocks.refer(clock), startS, durationS.toInt()))
    }

    fun build(number: Long = 0, agentVersion: String = "", droppedRecords: Long = 0): Batch {
        val writer = ColumnWriter(rows.map { it.record })
        val columns = writer.columns(rows.map { it.session }, rows.map { it.clock }) // Fills the writer's tables.
        return Batch(
            number = number,
            agent_version = agentVersion,
            record_count = rows.size,
            columns = columns,
            strings = writer.strings.values,
            addresses = writer.addresses.values,
            apps = writer.apps.values,
            sessions = sessions.values,
            clocks = clocks.values,
            coverage = coverage,
            dropped_records = droppedRecords,
        )
    }

    private fun addDisclosed(record: Measurement, session: Session, clock: Clock) {
        val narrowed = allowance.narrow(record) ?: return
        rows.add(Row(narrowed, sessions.refer(session), clocks.refer(clock)))
    }
}
