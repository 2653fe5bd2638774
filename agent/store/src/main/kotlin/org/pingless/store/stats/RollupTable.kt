package org.pingless.store.stats

import org.pingless.store.sql.Database
import org.pingless.store.sql.PAGE_ROWS

/** Which connections a [Rollup] counts. The table `rollup` says what each part means. */
internal data class RollupKey(
    val stepMs: Long,
    val step: Long,
    val byDomain: Long,
    val app: String,
    val domain: String,
    val network: Long,
)

/** Records are rolled up once this many have arrived, so that most commits write no rollup. */
internal const val ROLLUP_RECORDS = 1_000L

/** A clock may be set back by this much before the rollups lack a step and have to be made again. */
internal const val CLOCK_SLACK_MS = 3_600_000L

/** How many of the newest records the rollups have yet to count, at most. */
internal fun Database.recordsToRollUp(): Long =
    recordQueries.lastId().executeAsOne() - rollupQueries.state().executeAsOne().last_record

/** Adds the next page of records to the rollups, and deletes the steps that no period shows any more. */
internal fun Database.rollUpPage(nowMs: Long) {
    val state = rollupQueries.state().executeAsOne()
    val prunedAtMs = maxOf(state.pruned_at_ms, nowMs)
    val page = statsQueries.attempts(state.last_record, PAGE_ROWS, ::Attempt).executeAsList()
    for (period in Period.entries) rollupQueries.deleteBefore(period.stepMs, period.firstKeptStep(prunedAtMs))
    merge(page, prunedAtMs, sign = 1)
    rollupQueries.setState(page.lastOrNull()?.id ?: state.last_record, prunedAtMs)
}

/** Takes out records that are about to be deleted. A rollup goes with its last record, and so do its names. */
internal fun Database.removeFromRollups(attempts: List<Attempt>) {
    val state = rollupQueries.state().executeAsOne()
    val counted = attempts.filter { it.id <= state.last_record }.ifEmpty { return }
    merge(counted, state.pruned_at_ms, sign = -1)
    rollupQueries.setState(state.last_record, state.pruned_at_ms)
}

/** Whatever records there are will be rolled up again. */
internal fun Database.clearRollups() {
    rollupQueries.clear()
    rollupQueries.setState(0, 0)
}

/** Groups the connections among [attempts] as the table does: by app, and again by app and domain. */
internal fun Database.groupForRollups(attempts: List<Attempt>, periods: List<Period>): Map<RollupKey, List<Attempt>> {
    val networks = HashMap<Long, Long>()
    val groups = HashMap<RollupKey, ArrayList<Attempt>>()
    for (attempt in attempts.filter { it.isTcp || it.isQuic }) {
        val network = networks.getOrPut(attempt.session) { session(attempt.session).network.value.toLong() }
        for (period in periods) {
            val ofApp = RollupKey(period.stepMs, period.stepAt(attempt.timeMs), 0, attempt.app.orEmpty(), "", network)
            groups.getOrPut(ofApp, ::ArrayList).add(attempt)
            groups.getOrPut(ofApp.copy(byDomain = 1, domain = attempt.domain.orEmpty()), ::ArrayList).add(attempt)
        }
    }
    return groups
}

/** TLS times are shown for domains only. */
internal fun RollupKey.rollUp(attempts: List<Attempt>) = Rollup.of(attempts, withTls = byDomain == 1L)

private fun Database.merge(attempts: List<Attempt>, prunedAtMs: Long, sign: Int) {
    val firstSteps = Period.entries.associate { it.stepMs to it.firstKeptStep(prunedAtMs) }
    for ((key, group) in groupForRollups(attempts, Period.entries)) {
        val (stepMs, step, byDomain, app, domain, network) = key
        if (step < firstSteps.getValue(stepMs)) continue
        val stored = rollupQueries.find(stepMs, step, byDomain, app, domain, network).executeAsOneOrNull()
        val merged = (stored?.let(Rollup::decode) ?: Rollup.EMPTY).merge(key.rollUp(group), sign)
        if (merged.isEmpty) {
            rollupQueries.remove(stepMs, step, byDomain, app, domain, network)
        } else {
            rollupQueries.put(stepMs, step, byDomain, app, domain, network, merged.encode())
        }
    }
}

/** A trend needs the period before too. */
private fun Period.firstKeptStep(prunedAtMs: Long) = stepAt(prunedAtMs - CLOCK_SLACK_MS) - 2 * steps + 1
