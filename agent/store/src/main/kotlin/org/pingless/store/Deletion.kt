package org.pingless.store

import org.pingless.store.sql.Database
import org.pingless.store.sql.PAGE_ROWS
import org.pingless.store.stats.Attempt
import org.pingless.store.stats.clearRollups
import org.pingless.store.stats.removeFromRollups

/** Does one transaction's part of deleting what was measured before [timeMs]. Returns whether more is left. */
internal fun Database.expirePage(timeMs: Long, nowMs: Long, sharing: Sharing?): Boolean {
    val page = statsQueries.attemptsBefore(timeMs, PAGE_ROWS, ::Attempt).executeAsList()
    val lastCoverage = coverageQueries.lastWaitingBefore(timeMs / 1000).executeAsOne()
    if (sharing?.setAside(page.maxOfOrNull { it.id } ?: 0, lastCoverage, nowMs) == true) return true
    if (page.isNotEmpty()) deleteRecords(page, sharing) { recordQueries.deleteOldest(page.size.toLong()) }
    if (page.size.toLong() == PAGE_ROWS) return true
    coverageQueries.deleteBefore(timeMs / 1000)
    flowQueries.deleteBefore(timeMs, PAGE_ROWS)
    return flowQueries.anyBefore(timeMs).executeAsOne()
}

/**
 * Deletes the oldest records, flows and coverage beyond [capacity], and returns whether there were any. It deletes a
 * hundredth more than it must, so that the search for unused rows is rare.
 */
internal fun Database.trim(capacity: Long, nowMs: Long, sharing: Sharing?): Boolean {
    fun excessThrough(firstId: Long, lastId: Long) =
        if (lastId - firstId >= capacity) lastId - (capacity - capacity / 100) else 0
    val lastRecord = with(recordQueries) { excessThrough(firstId().executeAsOne(), lastId().executeAsOne()) }
    val lastCoverage = with(coverageQueries) { excessThrough(firstId().executeAsOne(), lastId().executeAsOne()) }
    val lastFlow = with(flowQueries) { excessThrough(firstId().executeAsOne(), lastId().executeAsOne()) }
    if (lastFlow > 0) flowQueries.deleteThrough(lastFlow)
    if (lastRecord == 0L && lastCoverage == 0L) return lastFlow > 0
    while (sharing?.setAside(lastRecord, lastCoverage, nowMs) == true) continue
    val excess = statsQueries.attemptsThrough(lastRecord, ::Attempt).executeAsList()
    deleteRecords(excess, sharing) { recordQueries.deleteThrough(lastRecord) }
    lossesQueries.addDropped(excess.size.toLong())
    coverageQueries.deleteThrough(lastCoverage)
    sharing?.onTrimmed(Long.MAX_VALUE, capacity, nowMs)
    return true
}

/**
 * Deletes all records, as part of a transaction that the caller has begun. Each table is cleared whole, which zeroes
 * its pages whole. So this needs no [Rewriter], and leaves no trace on a full disk either.
 */
fun Database.eraseRecords(sharing: Sharing?) {
    recordQueries.clear()
    flowQueries.clear()
    coverageQueries.clear()
    sessionQueries.clear()
    clockQueries.clear()
    clearRollups()
    lossesQueries.clear()
    sharing?.onErased()
}

/** Deletes the sessions and clocks that nothing refers to. It takes the lock only for the newest page of records. */
internal fun Store.deleteUnused() {
    val sessions = HashSet<Long>()
    val clocks = HashSet<Long>()
    fun keep(session: Long, clock: Long) {
        sessions.add(session)
        clocks.add(clock)
    }
    var after = read { recordQueries.firstId().executeAsOne() } - 1
    while (read { recordQueries.lastId().executeAsOne() } > after + PAGE_ROWS) {
        checkCancelled()
        read { recordQueries.sessionsAndClocks(after, after + PAGE_ROWS, ::keep).executeAsList() }
        after += PAGE_ROWS
    }
    write {
        recordQueries.sessionsAndClocks(after, Long.MAX_VALUE, ::keep).executeAsList()
        (sessionQueries.withoutCoverage().executeAsList() - sessions).forEach(sessionQueries::remove)
        (clockQueries.withoutCoverage().executeAsList() - clocks).forEach(clockQueries::remove)
    }
}

/** Runs [delete], which deletes the rows of [attempts], and corrects all that counts them. */
private fun Database.deleteRecords(attempts: List<Attempt>, sharing: Sharing?, delete: () -> Unit) {
    removeFromRollups(attempts)
    delete()
    sharing?.onDeleted(attempts.filter { it.isForStudy }.map { it.id })
}
