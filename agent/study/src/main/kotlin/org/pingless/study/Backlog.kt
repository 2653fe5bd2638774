package org.pingless.study

import org.pingless.schema.Batch
import org.pingless.study.sql.Database
import org.pingless.study.sql.Member
import java.util.concurrent.TimeUnit

/** How long a study's share of a deleted record still waits for an upload. */
const val BACKLOG_DAYS = 90L

/**
 * Moves one batch of what waits, up to those ids, into the backlog, so that its rows can be deleted without loss to
 * the study. What the privacy filter withholds is not kept. Returns false if there was nothing to move.
 */
internal fun Database.setAside(throughRecord: Long, throughCoverage: Long, nowMs: Long): Boolean {
    val member = memberQueries.current().executeAsOneOrNull()?.takeIf { it.standing.isTakingPart } ?: return false
    val draft = draft(member, throughRecord, throughCoverage) ?: return false
    val firstRecordMs = draft.batch.columns?.time_delta_s?.firstOrNull()?.times(1000)
    backlogQueries.add(nowMs, firstRecordMs, draft.batch.record_count.toLong(), draft.batch.encode())
    draft.take()
    return true
}

/** The backlog's oldest batch. The study's terms may have changed since it was set aside. */
internal fun Database.draftFromBacklog(member: Member): Draft? = backlogQueries.next(0).executeAsOneOrNull()?.let {
    val setAside = Batch.ADAPTER.decode(it.batch)
    val batch = BatchBuilder(Allowance(member.acceptedTerms)).rebuild(setAside)
    Draft(batch, it.set_aside_ms) {
        backlogQueries.remove(it.id)
        memberQueries.removeWaiting(setAside.record_count.toLong() - batch.record_count)
    }
}

/**
 * Deletes from the backlog all but the newest [capacity] records, and those older than [BACKLOG_DAYS]. If the study
 * takes no more uploads, it deletes everything. A pending batch that has been set aside expires in the same way.
 */
internal fun Database.trimBacklog(capacity: Long, nowMs: Long) {
    val isTakingPart = memberQueries.current().executeAsOneOrNull()?.standing?.isTakingPart == true
    fun isOver(setAsideMs: Long) = !isTakingPart || nowMs - setAsideMs > TimeUnit.DAYS.toMillis(BACKLOG_DAYS)
    pendingBatch()?.takeIf { it.setAsideMs?.let(::isOver) == true }?.let {
        pendingBatchQueries.clear()
        memberQueries.addDropped(Batch.ADAPTER.decode(it.encoded).dropped_records)
        countNeverSent(it.recordCount)
    }
    var newer = 0L
    val dropped = backlogQueries.newestFirst().executeAsList().filter {
        newer += it.record_count
        newer > capacity || isOver(it.set_aside_ms)
    }
    dropped.forEach { backlogQueries.remove(it.id) }
    countNeverSent(dropped.sumOf { it.record_count })
}

/** Notes that [count] records which waited for an upload are gone. The next batch tells the study. */
internal fun Database.countNeverSent(count: Long) {
    if (count == 0L) return
    memberQueries.addDropped(count)
    stopWaitingFor(count)
}

/**
 * Lowers the count of waiting records by [count], which were uploaded or deleted, and finds the oldest that is left.
 */
internal fun Database.stopWaitingFor(count: Long) {
    memberQueries.removeWaiting(count)
    // A numbered batch is older than all else that waits.
    if (pendingBatch() != null) return
    val member = memberQueries.current().executeAsOneOrNull() ?: return
    val sinceMs = backlogQueries.firstRecordTime().executeAsOneOrNull()
        ?: waitingQueries.records(member.last_record, Long.MAX_VALUE, 1).executeAsOneOrNull()?.time_ms
    memberQueries.setWaitingSince(sinceMs)
}
