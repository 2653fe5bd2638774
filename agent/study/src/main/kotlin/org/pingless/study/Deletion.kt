package org.pingless.study

import org.pingless.study.sql.Database
import org.pingless.study.stats.Attempt
import org.pingless.study.stats.clearRollups
import org.pingless.study.stats.removeFromRollups

/** Does one transaction's part of deleting what was measured before [timeMs]. Returns whether more is left. */
internal fun Database.expirePage(timeMs: Long, nowMs: Long): Boolean {
    // A numbered batch has the oldest of what waits.
    val waitingSinceMs = memberQueries.current().executeAsOneOrNull()?.waiting_since_ms
    if (waitingSinceMs == null || waitingSinceMs < timeMs) frozenQueries.setAside(nowMs)
    val page = statsQueries.attemptsBefore(timeMs, PAGE_ROWS, ::Attempt).executeAsList()
    val lastCoverage = coverageQueries.lastWaitingBefore(timeMs / 1000).executeAsOne()
    if (setAside(page.maxOfOrNull { it.id } ?: 0, lastCoverage, nowMs)) return true
    if (page.isNotEmpty()) deleteRecords(page) { recordQueries.deleteOldest(page.size.toLong()) }
    if (page.size.toLong() == PAGE_ROWS) return true
    coverageQueries.deleteBefore(timeMs / 1000)
    return false
}

/**
 * Deletes the oldest records and coverage beyond [capacity], and returns whether there were any. It deletes a
 * hundredth more than it must, so that the search for unused rows is rare.
 */
internal fun Database.trim(capacity: Long, nowMs: Long): Boolean {
    fun excessThrough(firstId: Long, lastId: Long) =
        if (lastId - firstId >= capacity) lastId - (capacity - capacity / 100) else 0
    val lastRecord = with(recordQueries) { excessThrough(firstId().executeAsOne(), lastId().executeAsOne()) }
    val lastCoverage = with(coverageQueries) { excessThrough(firstId().executeAsOne(), lastId().executeAsOne()) }
    if (lastRecord == 0L && lastCoverage == 0L) return false
    frozenQueries.setAside(nowMs)
    while (setAside(lastRecord, lastCoverage, nowMs)) continue
    val excess = statsQueries.attemptsThrough(lastRecord, ::Attempt).executeAsList()
    deleteRecords(excess) { recordQueries.deleteThrough(lastRecord) }
    ledgerQueries.addDropped(excess.size.toLong())
    coverageQueries.deleteThrough(lastCoverage)
    trimBacklog(capacity, nowMs)
    return true
}

internal fun Database.eraseRecords() {
    frozenQueries.clear()
    backlogQueries.clear()
    recordQueries.deleteThrough(Long.MAX_VALUE)
    coverageQueries.deleteThrough(Long.MAX_VALUE)
    sessionQueries.clear()
    clockQueries.clear()
    clearRollups()
    ledgerQueries.clear()
    stopWaitingFor(Long.MAX_VALUE)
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
private fun Database.deleteRecords(attempts: List<Attempt>, delete: () -> Unit) {
    removeFromRollups(attempts)
    delete()
    // These are left only if the study has ended or withdrawn the device, as nothing is set aside then.
    val member = memberQueries.current().executeAsOneOrNull()?.takeIf { it.consent_boot != null } ?: return
    countNeverSent(attempts.count { it.isForStudy && it.id > member.last_record }.toLong())
}
