package org.pingless.store

import com.google.common.net.InetAddresses
import org.pingless.measure.Measurement
import org.pingless.schema.Session
import org.pingless.store.stats.isUsable
import org.pingless.store.stats.session
import java.math.BigDecimal

/**
 * Writes every record, unfiltered and oldest first, as CSV that `pingless import` reads. The file names no device,
 * and that command tells phones apart by their records. A time that is no sample is left empty, and `flags` says why.
 * Returns the number of records.
 */
fun Store.writeCsv(out: Appendable): Long {
    // Without the byte order mark, Excel does not read the file as UTF-8.
    out.append('\uFEFF').append(COLUMNS.keys.joinToString(",")).append("\r\n")
    val sessions = HashMap<Long, Session>()
    var written = 0L
    forEachRow { row ->
        val record = row.toMeasurement()
        val session = sessions.getOrPut(row.session) { read { session(row.session) } }
        COLUMNS.values.joinTo(out, ",", postfix = "\r\n") { record.it(session).orEmpty() }
        written++
    }
    return written
}

private val COLUMNS = mapOf<String, Measurement.(Session) -> String?>(
    "time" to { rfc3339(timeMs) },
    "device" to { "phone" },
    "kind" to { kind.wordAfter("KIND_") },
    "app" to { text(app?.name) },
    "domain" to { text(domain) },
    "ip" to { InetAddresses.toAddrString(address) },
    "port" to { port.toString() },
    "network" to { it.network.wordAfter("NETWORK_TYPE_") },
    "radio" to { it.radio.wordAfter("RADIO_") },
    "isp" to { text(it.isp?.name) },
    "country" to { text(it.isp?.country) },
    "outcome" to { outcome.wordAfter("OUTCOME_") },
    "rtt_ms" to { sample(rttUs) },
    "wait_ms" to { milliseconds(waitUs) },
    "tls_version" to { tlsVersion.word },
    "tls_handshake_ms" to { sample(tlsHandshakeUs) },
    "app_version" to { text(app?.version) },
    "domain_source" to { domainSource.wordAfter("DOMAIN_SOURCE_") },
    "resolver_scope" to { resolverScope.wordAfter("RESOLVER_SCOPE_") },
    "flags" to { flags.sorted().mapNotNull { it.wordAfter("FLAG_") }.joinToString(" ") },
    // With these, `pingless import` can withhold a browser's sites, know the ISP under any name, and notice a proxy.
    "owner_kind" to { app?.kind?.wordAfter("OWNER_KIND_") },
    "asn" to { it.isp?.asn?.takeIf { asn -> asn != 0 }?.let(Integer::toUnsignedString) },
    "tls_first_byte_ms" to { sample(tlsFirstByteUs) },
)

private fun milliseconds(timeUs: Long?) = timeUs?.let { BigDecimal.valueOf(it, 3).toPlainString() }

private fun Measurement.sample(timeUs: Long?) = milliseconds(timeUs?.takeIf { isUsable(flags.sumOf { it.value }) })

/** Where a formula could begin: at the start, and where a spreadsheet with another separator would cut the cell. */
private val FORMULA = Regex("""(^|[;\t\r\n])(?=[\s"']*[=+\-@])""")

/** Any app chooses its own names, so an apostrophe keeps them from being read as formulas. */
private fun text(value: String?): String? {
    val cell = value?.replace(FORMULA, "$1'") ?: return null
    return if (cell.any { it in ",;\"\t\r\n" }) "\"${cell.replace("\"", "\"\"")}\"" else cell
}
