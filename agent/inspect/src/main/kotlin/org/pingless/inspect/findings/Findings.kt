package org.pingless.inspect.findings

/** Counts what is found, in memory alone. Any thread may use it. [onLeak] is called for one leak at a time. */
class Findings(private val onLeak: (Leak) -> Unit = {}) {
    private val leaks = LinkedHashMap<LeakRow, Int>()
    private val unread = LinkedHashMap<UnreadRow, Int>()
    private val requests = LinkedHashMap<String?, Int>()
    private val recurring = RecurringValues()

    @Synchronized
    fun report() = Report(leaks.toMap(), unread.toMap(), recurring.shared(), requests.toMap())

    /** [isRepeat] says that the same message had this value in another encoding, so that it counts once. */
    @Synchronized
    internal fun add(leak: Leak, to: Destination, isRepeat: Boolean) {
        if (!isRepeat) leaks.count(LeakRow(leak.app, leak.name, to, leak.isEncrypted)) { copy(to = ELSEWHERE) }
        onLeak(leak)
    }

    @Synchronized
    internal fun add(row: UnreadRow) = unread.count(row) { copy(to = ELSEWHERE) }

    @Synchronized
    internal fun addRequest(app: String?) = requests.count(app) { null }

    @Synchronized
    internal fun addLongValues(app: String, to: Destination, values: List<String>) =
        values.forEach { recurring.add(it, app, to) }

    private fun <K> MutableMap<K, Int>.count(row: K, coarser: K.() -> K) {
        merge(if (size < MAX_ROWS || row in this) row else row.coarser(), 1, Int::plus)
    }

    private companion object {
        const val MAX_ROWS = 10_000
        val ELSEWHERE = Destination(null, null)
    }
}
