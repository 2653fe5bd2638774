package org.pingless.store

import org.pingless.schema.Session
import org.pingless.store.stats.session
import org.pingless.store.stats.withUsableTimesOnly

/**
 * Writes every record, unfiltered and oldest first, as CSV that `pingless import` reads. The file names no device,
 * and that command tells phones apart by their records. A time that is not usable is left empty, and `flags` says why.
 * Returns the number of records.
 */
fun Store.writeCsv(out: Appendable): Long {
    out.appendCsvHeader(COLUMNS)
    val sessions = HashMap<Long, Session>()
    var written = 0L
    forEachRow { row ->
        val session = sessions.getOrPut(row.session) { read { session(row.session) } }
        val fields = fieldsOf(row.toMeasurement().withUsableTimesOnly(), session)
        out.appendCsvRow(COLUMNS.map { if (it == "device") "phone" else fields[it] })
        written++
    }
    return written
}

/** These keep their places, on which a spreadsheet's formulas may rely. All other fields follow them. */
private const val FIRST_COLUMNS = "time device kind app domain ip port network radio isp country outcome rtt_ms " +
    "wait_ms tls_version tls_handshake_ms app_version domain_source resolver_scope flags owner_kind asn " +
    "tls_first_byte_ms"

/** A session has no number until a study gets it. */
private val COLUMNS = FIRST_COLUMNS.split(' ').union(fieldsOf().keys) - "session_id"

/** Without the byte order mark, Excel does not read the file as UTF-8. */
internal fun Appendable.appendCsvHeader(names: Collection<String>) = append('\uFEFF').appendCsvRow(names)

internal fun Appendable.appendCsvRow(values: Collection<Any?>) {
    values.joinTo(this, ",", postfix = "\r\n", transform = ::cell)
}

private fun cell(value: Any?): String {
    val text = when (value) {
        is String -> spreadsheetText(value)
        is List<*> -> value.joinToString(" ")
        else -> return value?.toString().orEmpty()
    }
    return if (text.any { it in ",;\"\t\n" }) "\"${text.replace("\"", "\"\"")}\"" else text
}
