package org.pingless.study

import app.cash.sqldelight.db.SqlDriver
import org.pingless.measure.Measurement
import org.pingless.schema.Session
import org.pingless.store.Consent
import org.pingless.store.Sharing
import org.pingless.study.sql.Database

/**
 * Keeps the count of what waits for an upload in step with the store's records.
 * A host that can join a study opens its store as `Store(driver, StudySharing)`.
 */
class StudySharing private constructor(internal val database: Database) : Sharing {
    private val member get() = database.memberQueries.current().executeAsOneOrNull()

    override fun consent(bootId: String): Consent? {
        val member = member?.takeIf { it.standing.isTakingPart } ?: return null
        // Consent that is stored and names another boot was given before this boot began.
        val sinceBootMs = if (member.consent_boot == bootId) member.consent_since_boot_ms ?: return null else 0
        return MemberConsent(sinceBootMs, Allowance(member.acceptedTerms))
    }

    override fun named(facts: Session, tag: String) = database.named(facts, tag)

    override fun setAside(throughRecord: Long, throughCoverage: Long, nowMs: Long) =
        database.setAside(throughRecord, throughCoverage, nowMs)

    /**
     * Counts deleted records that were never sent. There are any only if the study has ended or withdrawn the device.
     */
    override fun onDeleted(ids: List<Long>) {
        val lastSent = member?.takeIf { it.consent_boot != null }?.last_record ?: return
        database.countNeverSent(ids.count { it > lastSent }.toLong())
    }

    override fun onTrimmed(beforeMs: Long, capacity: Long, nowMs: Long) {
        // The pending batch holds the oldest of what waits, so it expires with the oldest waiting record.
        val waitingSinceMs = member?.waiting_since_ms
        if (waitingSinceMs == null || waitingSinceMs < beforeMs) database.pendingBatchQueries.setAside(nowMs)
        database.trimBacklog(capacity, nowMs)
    }

    override fun onErased() = with(database) {
        pendingBatchQueries.clear()
        backlogQueries.clear()
        stopWaitingFor(Long.MAX_VALUE)
    }

    private inner class MemberConsent(override val sinceBootMs: Long, private val terms: Allowance) : Consent {
        override fun classify(record: Measurement) = terms.mark(record)

        override fun onAppended(timesMs: List<Long>, lostRecords: Long) {
            if (timesMs.isNotEmpty()) database.memberQueries.addWaiting(timesMs.size.toLong(), timesMs.first())
            if (lostRecords > 0) database.memberQueries.addDropped(lostRecords)
        }
    }

    companion object : Sharing.Factory {
        override val schema get() = Database.Schema

        override fun attachTo(driver: SqlDriver) = StudySharing(Database(driver))
    }
}
