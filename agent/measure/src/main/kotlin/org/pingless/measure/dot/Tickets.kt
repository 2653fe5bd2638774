package org.pingless.measure.dot

/** OpenSSL sends two, and no common server more than this. */
private const val MAX_TICKETS = 4

/** A ticket that holds the session's state is at least this long, and most unpadded answers are shorter. */
private const val MIN_TICKET_SIZE = 150
private const val TOGETHER_NANOS = 5_000_000

/**
 * The first [records] of a TLS 1.3 connection, without the session tickets. A server sends those before its first
 * answer and encrypts them alike, so only the counts and sizes of the records give them away.
 */
internal fun <T> withoutTickets(records: List<DnsRecord<T>>): List<DnsRecord<T>> {
    val fromServer = records.filterNot { it.isQuery }
    // A server that pads answers to padded queries pads them all.
    val beforePadded = fromServer.take(MAX_TICKETS + 1).indexOfFirst { it.paddedMessages != null }
    val isPadding = beforePadded >= 0 && records.any { it.isQuery && it.paddedMessages != null }
    val surplus = firstSurplus(records)
    val count = when {
        isPadding -> beforePadded
        surplus < 2 && beginsWithTwins(fromServer, isOneTicket = surplus > 0) -> 2
        else -> surplus
    }
    return records - fromServer.take(count).toSet()
}

/** By how many the server's records outnumber the queries, the first time that they do. */
private fun firstSurplus(records: List<DnsRecord<*>>): Int {
    var surplus = 0
    for (record in records) {
        if (record.isQuery && surplus > 0) break
        surplus += if (record.isQuery) -record.messages else record.messages
    }
    return maxOf(surplus, 0)
}

/** A server's tickets all have one size. */
private fun beginsWithTwins(fromServer: List<DnsRecord<*>>, isOneTicket: Boolean): Boolean {
    val (first, second) = fromServer.takeIf { it.size >= 2 } ?: return false
    val isSentTogether = second.nanos - first.nanos < TOGETHER_NANOS
    return first.size == second.size && (isOneTicket || (first.size >= MIN_TICKET_SIZE && isSentTogether))
}
