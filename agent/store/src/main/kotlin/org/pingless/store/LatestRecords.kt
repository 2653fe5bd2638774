package org.pingless.store

import org.pingless.schema.Session
import org.pingless.store.answers.Answer
import org.pingless.store.answers.answersFrom
import org.pingless.store.stats.LookUps
import org.pingless.store.stats.Observation
import org.pingless.store.stats.UnderLoad
import org.pingless.store.stats.underLoad

/** A few days of a phone's use. */
const val LATEST_RECORDS = 10_000L

/** What the newest [LATEST_RECORDS] records say. The bound makes it as quick on a full store as on a new one. */
class LatestRecords internal constructor(observations: List<Observation>) {
    private val newestFirst = observations.sortedByDescending { it.record.timeMs }

    /**
     * What is wrong with the network that the device is on, most important first. It is empty when the records cannot
     * tell, which does not mean that all is well.
     *
     * @param attachment is the [networkTag] of that network. Without it, the newest record's network is meant.
     */
    fun answers(nowMs: Long, attachment: String? = null): List<Answer> = answersFrom(newestFirst, nowMs, attachment)

    fun underLoad(): List<UnderLoad> = newestFirst.underLoad()

    fun lookUps() = LookUps(newestFirst.filter { it.isLookUp })
}

/** Reads a page at a time, so that the writer need not wait. It blocks, and fails with an [AgentException]. */
fun Store.latestRecords(label: String? = null): LatestRecords {
    val sessions = HashMap<Long, Pair<Session, String?>>()
    val observations = ArrayList<Observation>()
    val afterId = read { recordQueries.idBeforeLatest(label, LATEST_RECORDS).executeAsOneOrNull() } ?: 0
    forEachRow(afterId, label) { row ->
        val (facts, attachment) = sessions.getOrPut(row.session) {
            val session = read { sessionQueries.byId(row.session).executeAsOneOrNull() }
            (session?.facts?.let(Session.ADAPTER::decode) ?: Session()) to session?.network
        }
        observations.add(Observation(row.toMeasurement(), facts, attachment))
    }
    return LatestRecords(observations)
}
