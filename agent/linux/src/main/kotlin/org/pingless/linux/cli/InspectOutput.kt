package org.pingless.linux.cli

import org.pingless.inspect.findings.Leak
import org.pingless.inspect.findings.Report
import org.pingless.inspect.findings.Unread
import org.pingless.store.rfc3339
import org.pingless.store.stats.PartyRule

internal fun Leak.toJsonLine(): String = json {
    beginObject()
    name("time").value(rfc3339(timeMs))
    name("app").value(app)
    name("domain").value(domain)
    name("ip").value(ip)
    name("port").value(server.port)
    name("name").value(this@toJsonLine.name)
    name("encoding").value(encoding)
    name("encrypted").value(isEncrypted)
    name("party").value(partyOf(app, domain))
    endObject()
}

/** What `inspect` prints at its end. [watched] has the names of the values that were looked for. */
internal fun Report.render(watched: Collection<String>): String {
    val found = leaks.entries.sortedBy { it.key.app }.map { (row, count) ->
        val party = partyOf(row.app, row.to.domain) ?: "-"
        listOf(row.app, row.name, row.to.label, party, if (row.isEncrypted) "yes" else "NO", count)
    }
    val missed = unread.entries.sortedBy { it.key.app }
        .map { (row, count) -> listOf(row.app, row.to.label, explain(row.reason), count) }
    val recurring = shared.map { value ->
        val senders = value.senders.map { (app, places) -> "$app to ${places.joinToString { "${it.label}" }}" }
        "One value of ${value.length} characters was sent by ${senders.joinToString(", and by ")}.".inert()
    }
    return listOfNotNull(
        "Requests read: ${requests.values.sum()}. Watched: ${watched.joinToString()}.".inert(),
        when {
            found.isEmpty() -> "No watched value was seen in what could be read."
            else -> textTable(listOf("App", "Sent", "To", "Party", "Encrypted", "Times"), found, nameColumns = 5)
        },
        recurring.joinToString("\n").ifEmpty { null },
        missed.ifEmpty {
            null
        }?.let { textTable(listOf("App", "To", "Unread, because", "Times"), it, nameColumns = 3) },
    ).joinToString("\n\n")
}

private fun partyOf(app: String?, domain: String?) =
    if (app == null || domain == null) null else PartyRule(app).of(domain).name.lowercase()

private fun explain(reason: Unread) = when (reason) {
    Unread.PINNED -> "pinned: it rejects the authority"
    Unread.NOT_CHOSEN -> "it was not chosen"
    Unread.BAD_CERTIFICATE -> "the server's certificate is not valid"
    Unread.CLIENT_CERTIFICATE -> "the server asks for a client certificate"
    Unread.HANDSHAKE_FAILED -> "no TLS was agreed with the server"
    Unread.TUNNELLED -> "its TLS is inside a tunnel"
    Unread.QUIC_REFUSED -> "QUIC was refused, to make it use TCP"
    Unread.UNKNOWN_PROTOCOL -> "unknown protocol, searched only as bytes"
    Unread.UNKNOWN_COMPRESSION -> "unknown or damaged compression"
    Unread.LIMIT -> "it passed a limit of size or nesting"
}
