package org.pingless.study

import org.pingless.schema.Batch
import org.pingless.schema.Clock
import org.pingless.schema.Session
import org.pingless.store.toMeasurement
import org.pingless.study.sql.Database
import org.pingless.study.sql.Member

/**
 * The most records in a batch. It is half the protocol's limit, so that even with the longest names a batch fits
 * Android's 2 MB cursor window.
 */
internal const val BATCH_RECORDS = 5_000L
internal const val BATCH_COVERAGE = 1_000L

/** A bound on the sessions that another store has numbered, if it has sent no more than so many [batches]. */
internal fun mostSessionsIn(batches: Long) = batches * (BATCH_RECORDS + BATCH_COVERAGE)

/** A batch that has no number yet. After [take], what it holds goes into no other. */
internal class Draft(val batch: Batch, val setAsideMs: Long? = null, val take: () -> Unit)

/** Builds a batch of the oldest records and coverage that wait, up to those ids. Null if there are none. */
internal fun Database.draft(
    member: Member,
    throughRecord: Long = Long.MAX_VALUE,
    throughCoverage: Long = Long.MAX_VALUE,
): Draft? {
    val records = waitingQueries.records(member.last_record, throughRecord, BATCH_RECORDS).executeAsList()
    val coverage = waitingQueries.coverage(throughCoverage, BATCH_COVERAGE).executeAsList()
    if (records.isEmpty() && coverage.isEmpty()) return null

    var lastSession = member.last_session
    val sessions = (records.map { it.session } + coverage.map { it.session }).distinct().associateWith { id ->
        val row = sessionQueries.byId(id).executeAsOne()
        Session.ADAPTER.decode(row.facts).copy(id = row.number ?: ++lastSession)
    }
    val clocks = (records.map { it.clock } + coverage.map { it.clock }).distinct().associateWith { id ->
        val row = clockQueries.byId(id).executeAsOne()
        Clock(bootNumber(member.public_key, row.boot), row.boot_time_s)
    }
    val builder = BatchBuilder(Allowance(member.acceptedTerms))
    records.forEach {
        builder.addRecord(it.toMeasurement(), sessions.getValue(it.session), clocks.getValue(it.clock), it.for_study)
    }
    coverage.forEach {
        val clock = clocks.getValue(it.clock)
        val startS = clock.boot_time_s + it.start_s
        builder.addCoverage(startS, it.end_s - it.start_s, sessions.getValue(it.session), clock)
    }
    val batch = builder.build()
    return Draft(batch) {
        sessions.forEach { (id, session) -> waitingQueries.setSessionNumber(session.id, id) }
        coverage.lastOrNull()?.let { waitingQueries.clearCoverageThrough(it.id) }
        memberQueries.advance(records.lastOrNull()?.id ?: member.last_record, lastSession)
        // The terms or the privacy filter may have become stricter since the records were stored.
        memberQueries.removeWaiting(records.size.toLong() - batch.record_count)
    }
}
