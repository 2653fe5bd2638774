package org.pingless.study

import org.pingless.measure.Measurement
import org.pingless.measure.flagsOf
import org.pingless.schema.Batch
import org.pingless.schema.Session
import java.net.InetAddress

/** The next batch, read back from the form in which it travels. [waitingRecords] includes its own. */
class NextUpload internal constructor(private val batch: Batch, val waitingRecords: Long) {
    /** A withheld address is the all-zero one, with port 0. */
    val records: List<Measurement> = batch.records()
    val sessions: List<Session> = batch.sessions
    val coveredSeconds: Long = batch.coverage.sumOf { it.duration_s.toLong() }
    val droppedRecords: Long = batch.dropped_records
    val bytes: Long = networkSize(batch.packed())

    fun sessionOf(row: Int): Session = sessions[checkNotNull(batch.columns).session[row] - 1]
}

/** The rows of a batch that [BatchBuilder] made. */
internal fun Batch.records(): List<Measurement> {
    val timesS = checkNotNull(columns).time_delta_s.runningReduce(Long::plus)
    return List(record_count) { row -> RowReader(this, row, timesS[row]).record() }
}

/** Decodes one row's entry of a column, as [ColumnWriter] encoded it. The generated `record` names the fields. */
internal class RowReader(private val batch: Batch, private val row: Int, timeS: Long) {
    val columns = checkNotNull(batch.columns)
    val timeMs = timeS * 1000

    fun number(column: List<Int>) = column.getOrNull(row)?.takeIf { it != 0 }

    fun <T> choice(column: List<T>) = column.getOrNull(row)

    fun duration(column: List<Int>) = number(column)?.toLong()

    fun flags(column: List<Int>) = number(column)?.let(::flagsOf)

    fun text(column: List<Int>) = entry(column, batch.strings)

    fun app(column: List<Int>) = entry(column, batch.apps)

    fun address(column: List<Int>): InetAddress = InetAddress.getByAddress(
        entry(column, batch.addresses)?.toByteArray() ?: ByteArray(if (number(columns.ip_version) == 4) 4 else 16),
    )

    private fun <T> entry(column: List<Int>, table: List<T>) = number(column)?.let { table[it - 1] }
}
