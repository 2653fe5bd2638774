package org.pingless.study

import org.pingless.measure.Measurement
import org.pingless.schema.Session
import org.pingless.study.sql.Database
import org.pingless.study.sql.Member
import org.pingless.study.stats.ROLLUP_RECORDS
import org.pingless.study.stats.recordsToRollUp
import org.pingless.study.stats.rollUpPage

/** Both clocks, read together. */
internal class Moment(val sinceBootMs: Long, val wallMs: Long) {
    val bootTimeS: Long get() = Math.floorDiv(wallMs - sinceBootMs + 500, 1000L)
}

internal fun DeviceClock.now() = Moment(sinceBootMs(), wallMs())

/** A stay on one network. [id] is its row in the store, once it has one. */
internal class Stay(val facts: Session, val networkKey: String? = null, var id: Long? = null)

/**
 * The sessions of one stay, which differ only in their signal. A phone knows that only while its screen is on, so a
 * signal that comes back gets its earlier session, and coverage always has the one [withoutSignal].
 */
internal class SignalSessions(facts: Session, networkKey: String?) {
    val withoutSignal = Stay(facts.copy(signal_dbm = null), networkKey)
    private val bySignal = HashMap<Int, Stay>()

    fun at(signalDbm: Int?): Stay = when (signalDbm) {
        null -> withoutSignal

        else -> bySignal.getOrPut(signalDbm) {
            Stay(withoutSignal.facts.copy(signal_dbm = signalDbm), withoutSignal.networkKey)
        }
    }
}

/** Something for the store to hold. */
internal sealed interface Entry {
    class Attempt(val measurement: Measurement, val stay: Stay, val settled: Moment) : Entry {
        /** When it began, on the clock that cannot be set. Where the two ways to tell disagree, the earlier counts. */
        val startSinceBootMs: Long
            get() = with(measurement) {
                val lastedMs = ((waitUs ?: 0) + (tlsHandshakeUs ?: 0) + 999) / 1000
                settled.sinceBootMs - maxOf(settled.wallMs - timeMs, lastedMs)
            }
    }

    class Covered(val stay: Stay, val startSinceBootMs: Long, val end: Moment) : Entry

    class Lost(val count: Long, val sinceBootMs: Long) : Entry
}

/** Stores all of [entries], which come from the boot [bootId], or none. */
internal fun Store.append(bootId: String, entries: List<Entry>) {
    val nowMs = entries.asReversed().firstNotNullOfOrNull { it.moment }?.wallMs
    val (sessions, isTrimmed) = write {
        val journal = Journal(this, bootId)
        entries.forEach(journal::add)
        journal.countWaiting()
        if (nowMs != null && keepsRollups && recordsToRollUp() >= ROLLUP_RECORDS) rollUpPage(nowMs)
        journal.sessions to (nowMs != null && trim(capacity, nowMs))
    }
    sessions.forEach { (stay, id) -> stay.id = id }
    // The entries are stored, so this must not report them as lost. The next trim deletes what it leaves.
    if (isTrimmed) runCatching { deleteUnused() }
}

internal val Entry.madeSinceBootMs: Long
    get() = when (this) {
        is Entry.Attempt -> settled.sinceBootMs
        is Entry.Covered -> end.sinceBootMs
        is Entry.Lost -> sinceBootMs
    }

private val Entry.moment: Moment?
    get() = when (this) {
        is Entry.Attempt -> settled
        is Entry.Covered -> end
        is Entry.Lost -> null
    }

/**
 * One transaction's additions. Consent is decided here, under the write lock, so a join in another
 * process falls wholly before or wholly after it.
 */
private class Journal(private val database: Database, private val bootId: String) {
    private val member: Member? = database.memberQueries.current().executeAsOneOrNull()
    private val clocks = HashMap<Long, Long>()
    private val waitingTimesMs = ArrayList<Long>()
    val sessions = HashMap<Stay, Long>()

    /** Consent that is stored and names another boot was given before this boot began. */
    private val consentSinceBootMs: Long? = when {
        member == null || !member.standing.isTakingPart -> null
        member.consent_boot == bootId -> member.consent_since_boot_ms
        else -> 0
    }

    private val domains = DomainList(member?.acceptedTerms?.domains.orEmpty())

    fun add(entry: Entry) {
        when (entry) {
            is Entry.Attempt -> addAttempt(entry)
            is Entry.Covered -> addCoverage(entry)
            is Entry.Lost -> countLost(entry.count, if (isConsented(entry.sinceBootMs)) entry.count else 0)
        }
    }

    fun countWaiting() {
        if (waitingTimesMs.isEmpty()) return
        database.memberQueries.addWaiting(waitingTimesMs.size.toLong(), waitingTimesMs.first())
    }

    private fun isConsented(sinceBootMs: Long) = consentSinceBootMs != null && sinceBootMs >= consentSinceBootMs

    private fun addAttempt(entry: Entry.Attempt) {
        val forStudy = when {
            !isConsented(entry.startSinceBootMs) || entry.measurement.disclosed() == null -> ForStudy.NO
            domains.allows(entry.measurement.domain) -> ForStudy.YES
            else -> ForStudy.UNNAMED
        }
        if (forStudy != ForStudy.NO) waitingTimesMs.add(entry.measurement.timeMs)
        database.recordQueries.add(entry.measurement.toRow(forStudy, sessionId(entry.stay), clockId(entry.settled)))
    }

    private fun addCoverage(entry: Entry.Covered) {
        val start = entry.startSinceBootMs / 1000
        val end = (entry.end.sinceBootMs + 999) / 1000
        val consent = consentSinceBootMs?.let { ((it + 999) / 1000).coerceIn(start, maxOf(start, end)) } ?: end
        cover(entry, start, consent, waiting = 0)
        cover(entry, consent, end, waiting = 1)
    }

    /** Fills only the gaps, since another process may have been measuring at the same time. */
    private fun cover(entry: Entry.Covered, start: Long, end: Long, waiting: Long) {
        if (start >= end) return
        val queries = database.coverageQueries
        val known = queries.touching(bootId, start, end).executeAsList()
        val gapStarts = listOf(start) + known.map { it.end_s }
        val gapEnds = known.map { it.start_s } + end
        for ((from, until) in gapStarts.zip(gapEnds).filter { it.first < it.second }) {
            val session = sessionId(entry.stay)
            val clock = clockId(entry.end)
            val before = known.find {
                it.end_s == from && it.waiting == waiting && it.session == session && it.clock == clock
            }
            when (before) {
                null -> queries.add(waiting, session, clock, bootId, from, until)
                else -> queries.extend(until, before.id)
            }
        }
    }

    private fun countLost(all: Long, forStudy: Long) = with(database) {
        ledgerQueries.addDropped(all)
        memberQueries.addDropped(forStudy)
    }

    /** The row may be gone, if another process has trimmed or erased the store. */
    private fun sessionId(stay: Stay): Long = sessions.getOrPut(stay) {
        val queries = database.sessionQueries
        stay.id?.takeIf { queries.byId(it).executeAsOneOrNull() != null } ?: run {
            val tag = stay.networkKey?.let { networkTag(bootId, it) }
            val isp = stay.facts.isp ?: tag?.let(database::networkName)?.isp
            queries.add(stay.facts.copy(id = 0, isp = isp).encode(), tag)
            queries.lastId().executeAsOne()
        }
    }

    private fun clockId(moment: Moment): Long = clocks.getOrPut(moment.bootTimeS) {
        val near = database.clockQueries.near(bootId, moment.bootTimeS - 1, moment.bootTimeS + 1)
        near.executeAsOneOrNull() ?: run {
            database.clockQueries.add(bootId, moment.bootTimeS)
            near.executeAsOne()
        }
    }
}
