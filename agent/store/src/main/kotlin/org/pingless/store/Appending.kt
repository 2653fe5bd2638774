package org.pingless.store

import org.pingless.measure.FlowProgress
import org.pingless.measure.Measurement
import org.pingless.schema.Session
import org.pingless.store.sql.Database
import org.pingless.store.sql.ForStudy
import org.pingless.store.stats.ROLLUP_RECORDS
import org.pingless.store.stats.recordsToRollUp
import org.pingless.store.stats.rollUpPage

/**
 * A session, which is the time that the device spends on one network. [id] is its row in the store, once it has one.
 */
class OpenSession(val facts: Session, val networkKey: String? = null, var id: Long? = null)

/**
 * The sessions of one visit to a network, which differ only in signal strength. A phone knows that only while its
 * screen is on, so a strength that comes back reuses its earlier session. Coverage always has [withoutSignal].
 */
internal class SignalSessions(facts: Session, networkKey: String?) {
    val withoutSignal = OpenSession(facts.copy(signal_dbm = null), networkKey)
    private val bySignal = HashMap<Int, OpenSession>()

    fun at(signalDbm: Int?): OpenSession = when (signalDbm) {
        null -> withoutSignal

        else -> bySignal.getOrPut(signalDbm) {
            OpenSession(withoutSignal.facts.copy(signal_dbm = signalDbm), withoutSignal.networkKey)
        }
    }
}

/** Something for the store to hold. */
sealed interface Entry {
    class Attempt(val measurement: Measurement, val session: OpenSession, val settled: ClockReading) : Entry {
        /** When it began, on the clock that cannot be set. Where the two ways to tell disagree, the earlier counts. */
        val startSinceBootMs: Long
            get() = with(measurement) {
                val lastedMs = ((waitUs ?: 0) + (tlsHandshakeUs ?: 0) + 999) / 1000
                settled.sinceBootMs - maxOf(settled.wallMs - timeMs, lastedMs)
            }
    }

    class Carried(val progress: FlowProgress, val session: OpenSession, val reported: ClockReading) : Entry

    class Covered(val session: OpenSession, val startSinceBootMs: Long, val end: ClockReading) : Entry

    class Lost(val count: Long, val sinceBootMs: Long) : Entry
}

/** Stores all of [entries], which come from the boot [bootId], or none. */
fun Store.append(bootId: String, entries: List<Entry>, run: LabelledRun? = null) {
    val now = entries.asReversed().firstNotNullOfOrNull { it.reading }
    val nowMs = now?.wallMs
    val (sessions, isTrimmed) = write {
        val appender = Appender(this, bootId, sharing, run)
        entries.forEach(appender::add)
        appender.tellStudy()
        if (nowMs != null && keepsRollups && recordsToRollUp() >= ROLLUP_RECORDS) rollUpPage(nowMs)
        appender.sessions to (nowMs != null && trim(capacity, nowMs, sharing))
    }
    sessions.forEach { (session, id) -> session.id = id }
    // The entries are stored, so this must not report them as lost. The next trim deletes what it leaves.
    if (isTrimmed) runCatching { deleteUnused() }
    if (now != null) rewriter.afterAppend(isTrimmed, now.sinceBootMs)
}

internal val Entry.madeSinceBootMs: Long
    get() = when (this) {
        is Entry.Attempt -> settled.sinceBootMs
        is Entry.Carried -> reported.sinceBootMs
        is Entry.Covered -> end.sinceBootMs
        is Entry.Lost -> sinceBootMs
    }

private val Entry.reading: ClockReading?
    get() = when (this) {
        is Entry.Attempt -> settled
        is Entry.Carried -> reported
        is Entry.Covered -> end
        is Entry.Lost -> null
    }

/**
 * One transaction's additions. Consent is decided here, under the write lock, so a join in another
 * process falls wholly before or wholly after it.
 */
private class Appender(
    private val database: Database,
    private val bootId: String,
    private val sharing: Sharing?,
    private val labelled: LabelledRun?,
) {
    private val consent = sharing?.consent(bootId)
    private val clocks = HashMap<Long, Long>()
    private val waitingTimesMs = ArrayList<Long>()
    private var lostToStudy = 0L
    val sessions = HashMap<OpenSession, Long>()

    fun add(entry: Entry) {
        when (entry) {
            is Entry.Attempt -> addAttempt(entry)
            is Entry.Carried -> database.addFlow(entry.progress, entry.session.facts.network)
            is Entry.Covered -> addCoverage(entry)
            is Entry.Lost -> addLost(entry)
        }
    }

    fun tellStudy() = consent?.onAppended(waitingTimesMs, lostToStudy)

    private fun consentAt(sinceBootMs: Long) = consent?.takeIf { sinceBootMs >= it.sinceBootMs }

    private fun addAttempt(entry: Entry.Attempt) {
        val forStudy = consentAt(entry.startSinceBootMs)?.classify(entry.measurement) ?: ForStudy.NO
        if (forStudy != ForStudy.NO) waitingTimesMs.add(entry.measurement.timeMs)
        database.recordQueries.add(entry.measurement.toRow(forStudy, sessionId(entry.session), clockId(entry.settled)))
    }

    private fun addCoverage(entry: Entry.Covered) {
        val start = entry.startSinceBootMs / 1000
        val end = (entry.end.sinceBootMs + 999) / 1000
        val agreed = consent?.sinceBootMs?.let { ((it + 999) / 1000).coerceIn(start, maxOf(start, end)) } ?: end
        cover(entry, start, agreed, waiting = 0)
        cover(entry, agreed, end, waiting = 1)
    }

    /** Stores coverage from [start] to [end], except where another process that was measuring has stored some. */
    private fun cover(entry: Entry.Covered, start: Long, end: Long, waiting: Long) {
        if (start >= end) return
        val queries = database.coverageQueries
        val known = queries.touching(bootId, start, end).executeAsList()
        val gapStarts = listOf(start) + known.map { it.end_s }
        val gapEnds = known.map { it.start_s } + end
        for ((from, until) in gapStarts.zip(gapEnds).filter { it.first < it.second }) {
            val session = sessionId(entry.session)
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

    private fun addLost(entry: Entry.Lost) {
        database.lossesQueries.addDropped(entry.count)
        if (consentAt(entry.sinceBootMs) != null) lostToStudy += entry.count
    }

    /** Finds the session's row, or adds one. Another process may have deleted it by trimming or erasing the store. */
    private fun sessionId(session: OpenSession): Long = sessions.getOrPut(session) {
        val queries = database.sessionQueries
        session.id?.takeIf { queries.byId(it).executeAsOneOrNull() != null } ?: run {
            val tag = session.networkKey?.let { networkTag(bootId, it) }
            val facts = tag?.let { sharing?.named(session.facts, it) } ?: session.facts
            queries.add(facts.copy(id = 0).encode(), tag, labelled?.label, labelled?.id)
            queries.lastId().executeAsOne()
        }
    }

    private fun clockId(reading: ClockReading): Long = clocks.getOrPut(reading.bootTimeS) {
        val near = database.clockQueries.near(bootId, reading.bootTimeS - 1, reading.bootTimeS + 1)
        near.executeAsOneOrNull() ?: run {
            database.clockQueries.add(bootId, reading.bootTimeS)
            near.executeAsOne()
        }
    }
}
