package org.pingless.measure.dot

/**
 * Pairs the n-th query of a DNS over TLS connection with its n-th answer. That is exact while one query is open at a
 * time. Where answers overtake each other, it keeps the mean time and narrows the spread.
 *
 * Pairs are given out only once every open query has had an answer. One lost query would otherwise shift all later
 * pairs, and turn the pauses between look-ups into their times.
 *
 * @param expectsTickets is for TLS 1.3, whose first records are held until the tickets among them can be told.
 * @param onQuery is given each query with its answer, or with null if the server has sent nothing since.
 */
internal class QueryPairing<T>(
    private var expectsTickets: Boolean,
    private val onQuery: (query: DnsRecord<T>, answer: DnsRecord<T>?) -> Unit,
) {
    private var held = ArrayList<DnsRecord<T>>()
    private var openQueries = 0

    /** When [settle] is due, if anything is held. */
    val deadline: Long?
        get() = when {
            expectsTickets && openQueries <= 0 -> held.lastOrNull()?.let { it.nanos + TICKET_PATIENCE_NANOS }
            else -> held.lastOrNull()?.let { it.nanos + PATIENCE_NANOS }
        }

    fun add(record: DnsRecord<T>) {
        if (record.isQuery && held.isNotEmpty()) makeRoom(record.nanos)
        // With no query open, this is a late ticket, or the rest of an answer that took several records.
        if (!record.isQuery && held.isEmpty() && !expectsTickets) return
        if (held.size < 2 * MAX_HELD) held.add(record)
        openQueries += if (record.isQuery) record.messages else -record.messages
        if (openQueries <= 0 && !expectsTickets) pairInOrder(take()) { it.messages }
    }

    private fun makeRoom(now: Long) {
        if (expectsTickets && now - held.first().nanos > TICKET_PATIENCE_NANOS && openQueries <= 0) dropTickets()
        if (held.size >= MAX_HELD && expectsTickets) dropTickets()
        if (held.size >= MAX_HELD || deadline?.let { now - it >= 0 } == true) settle()
    }

    /** Gives out what can be told of the held records, since no more answers are expected for them. */
    fun settle() {
        if (expectsTickets) dropTickets()
        var rest: List<DnsRecord<T>> = take()
        // The counts do not agree, so each run of queries is judged alone with the answers that follow it.
        while (rest.isNotEmpty()) {
            val queries = rest.takeWhile { it.isQuery }
            val answers = rest.drop(queries.size).takeWhile { !it.isQuery }
            rest = rest.subList(queries.size + answers.size, rest.size)
            if (answers.isEmpty()) {
                messagesOf(queries).forEach { onQuery(it, null) }
            } else {
                shareOut(queries, answers)?.let { counts -> pairInOrder(queries + answers, counts::getValue) }
            }
        }
    }

    private fun dropTickets() {
        expectsTickets = false
        withoutTickets(take()).forEach(::add)
    }

    private fun take() = held.also {
        held = ArrayList()
        openQueries = 0
    }

    private fun pairInOrder(records: List<DnsRecord<T>>, answersIn: (DnsRecord<T>) -> Int) {
        val (queries, answers) = records.partition { it.isQuery }
        messagesOf(queries).zip(answers.flatMap { answer -> List(answersIn(answer)) { answer } }, onQuery)
    }

    private fun messagesOf(records: List<DnsRecord<T>>) = records.flatMap { record -> List(record.messages) { record } }

    /**
     * How many of the answers to [queries] each of [records] holds, going by their sizes, or null if that does not work
     * out. An answer repeats its question, so it is no shorter than an unpadded query.
     */
    private fun shareOut(queries: List<DnsRecord<T>>, records: List<DnsRecord<T>>): Map<DnsRecord<T>, Int>? {
        val leastSize = queries.minOf { if (it.paddedMessages == null) it.size else 2 * DnsRecord.MIN_SIZE }
        val counts = records.associateWithTo(HashMap()) { it.messages }
        val missing = queries.sumOf { it.messages } - counts.values.sum()
        fun sizeWithOneMore(record: DnsRecord<T>) = record.size / (counts.getValue(record) + 1)
        repeat(missing) {
            val roomiest = records.filter { it.paddedMessages == null }.maxByOrNull(::sizeWithOneMore)
            if (roomiest == null || sizeWithOneMore(roomiest) < leastSize) return null
            counts[roomiest] = counts.getValue(roomiest) + 1
        }
        return counts.takeIf { missing >= 0 }
    }

    private companion object {
        const val MAX_HELD = 512

        /** As long as a plain query is waited for. */
        const val PATIENCE_NANOS = 10_000_000_000

        /** By then the first answers have come, and the records beyond their number are tickets. */
        const val TICKET_PATIENCE_NANOS = 5_000_000_000
    }
}
