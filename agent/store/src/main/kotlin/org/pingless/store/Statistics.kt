package org.pingless.store

import org.pingless.schema.Kind
import org.pingless.schema.NetworkType
import org.pingless.store.sql.Database
import org.pingless.store.sql.PAGE_ROWS
import org.pingless.store.stats.AppReport
import org.pingless.store.stats.AppSummary
import org.pingless.store.stats.Attempt
import org.pingless.store.stats.CLOCK_SLACK_MS
import org.pingless.store.stats.DomainSummary
import org.pingless.store.stats.Figures
import org.pingless.store.stats.Overview
import org.pingless.store.stats.Party
import org.pingless.store.stats.PartyRule
import org.pingless.store.stats.Rollup
import org.pingless.store.stats.RollupKey
import org.pingless.store.stats.Selection
import org.pingless.store.stats.Series
import org.pingless.store.stats.Tally
import org.pingless.store.stats.Transport
import org.pingless.store.stats.clearRollups
import org.pingless.store.stats.failures
import org.pingless.store.stats.figures
import org.pingless.store.stats.groupForRollups
import org.pingless.store.stats.isHeadline
import org.pingless.store.stats.isRttUsable
import org.pingless.store.stats.recordsToRollUp
import org.pingless.store.stats.rollUp
import org.pingless.store.stats.rollUpPage
import org.pingless.store.stats.session
import org.pingless.store.stats.tlsMedianMs
import org.pingless.store.sql.Rollup as RollupRow

/**
 * The device's own results, for screens that ask again every few seconds.
 *
 * A call reads the period's rollups and the few records that are newer than those, so its cost follows the number of
 * apps and domains, not of records. Calls block, and fail with an [AgentException].
 */
class Statistics(private val store: Store) {
    fun overview(selection: Selection, nowMs: Long): Overview {
        val window = Window(selection, nowMs)
        val cells = read(window, { it.byDomain == 0L }) { step ->
            rollupQueries.ofAllApps(selection.period.stepMs, step).executeAsList()
        }
        return Overview(
            apps = cells.groupBy { it.app }.map { (app, own) -> window.summarise(app, own) }
                .filter { it.figures.attempts > 0 },
            byNetwork = window.byNetwork(cells),
            isStoreEmpty = store.read { recordQueries.lastId().executeAsOne() } == 0L,
        )
    }

    /** One app's figures, by domain too. A null [name] stands for the connections whose owner is unknown. */
    fun app(name: String?, selection: Selection, nowMs: Long): AppReport {
        val window = Window(selection, nowMs)
        val app = name.orEmpty()
        val (ofDomains, ofApp) = read(window, { it.app == app }) { step ->
            val byDomain = if (step in window.steps) listOf(0L, 1L) else listOf(0L)
            byDomain.flatMap { rollupQueries.ofApp(selection.period.stepMs, step, it, app).executeAsList() }
        }.partition { it.key.byDomain == 1L }
        val isBrowser = ofApp.any { it.rollup[Series.BROWSER_ATTEMPTS].size > 0 }
        val rule = name?.takeUnless { isBrowser }?.let(::PartyRule)
        val byDomain = window.selected(ofDomains).groupBy({ it.domain }, { it.rollup })
        val domains = byDomain.map { (domain, own) ->
            val party = domain?.let { rule?.of(it) }
            DomainSummary(domain, party, own.figures(Transport.TCP), own.tlsMedianMs(), own.figures(Transport.QUIC))
        }
        val byParty = Party.entries.associateWith { party ->
            domains.filter { it.party == party }.flatMap { byDomain.getValue(it.name) }.figures()
        }
        return AppReport(
            summary = window.summarise(name, ofApp),
            endMs = (window.steps.last + 1) * selection.period.stepMs,
            byNetwork = window.byNetwork(ofApp),
            byParty = byParty.filterValues { it.attempts > 0 },
            failures = window.selected(ofApp).map { it.rollup }.failures(),
            domains = domains.sortedWith(compareByDescending(DomainSummary::attempts).thenBy(DomainSummary::name)),
        )
    }

    /** The median of the latest 25 timed DNS answers on this kind of network, within half an hour and 1,000 records. */
    fun currentDnsMs(network: NetworkType, nowMs: Long): Double? = store.read {
        val networks = HashMap<Long, NetworkType>()
        val tally = Tally()
        statsQueries.latestTimes(Kind.KIND_DNS.value.toLong(), nowMs - CURRENT_DNS_MS, nowMs, CURRENT_DNS_RECORDS)
            .executeAsList().asSequence()
            .filter { isRttUsable(it.flags.toInt()) && isHeadline(it.load.toInt()) }
            .filter { networks.getOrPut(it.session) { session(it.session).network } == network }
            .take(CURRENT_DNS_SAMPLES).forEach { tally.add(it.rtt_us, failed = false) }
        tally.percentileMs(0.5)
    }

    /**
     * Rolls up a page at a time, until less than one is left. That takes long only once, after an upgrade of the store
     * or when the clock was set far back. If it is cancelled, the next call goes on from there.
     *
     * @param onPage is called before each page.
     */
    fun catchUp(nowMs: Long, onPage: () -> Unit = {}) {
        val prunedAtMs = store.read { rollupQueries.state().executeAsOne().pruned_at_ms }
        if (nowMs < prunedAtMs - CLOCK_SLACK_MS) store.write { clearRollups() }
        while (store.read { recordsToRollUp() } >= PAGE_ROWS) {
            onPage()
            store.checkCancelled()
            store.write { rollUpPage(nowMs) }
        }
    }

    /**
     * The rollups of [window] and of the period before. It holds no lock from one step to the next, so that the writer
     * need not wait, and begins again if the rollups changed meanwhile.
     */
    private fun read(
        window: Window,
        isWanted: (RollupKey) -> Boolean,
        rowsOf: Database.(step: Long) -> List<RollupRow>,
    ): List<Cell> {
        while (true) {
            catchUp(window.nowMs)
            val state = store.read { rollupQueries.state().executeAsOne() }
            val stored = window.withEarlier.flatMap { step ->
                store.checkCancelled()
                store.read { rowsOf(step).map(::Cell) }
            }
            val newest = store.read { statsQueries.attempts(state.last_record, PAGE_ROWS, ::Attempt).executeAsList() }
            val unstored = store.read { groupForRollups(newest, listOf(window.selection.period)) }
                .filterKeys(isWanted).map { (key, group) -> Cell(key, key.rollUp(group)) }
            val isWhole = newest.size < PAGE_ROWS && store.read { rollupQueries.state().executeAsOne() } == state
            if (isWhole) return stored + unstored.filter { it.key.step in window.withEarlier }
        }
    }
}

private const val CURRENT_DNS_MS = 30 * 60_000L
private const val CURRENT_DNS_SAMPLES = 25
private const val CURRENT_DNS_RECORDS = 1_000L

/** A rollup, and which connections it counts. */
private class Cell(val key: RollupKey, val rollup: Rollup) {
    val app get() = key.app.ifEmpty { null }
    val domain get() = key.domain.ifEmpty { null }
    val network = NetworkType.fromValue(key.network.toInt()) ?: NetworkType.NETWORK_TYPE_UNSPECIFIED

    constructor(row: RollupRow) : this(
        RollupKey(row.step_ms, row.step, row.by_domain, row.app, row.domain, row.network),
        Rollup.decode(row.histograms),
    )
}

/** A selection at one moment. */
private class Window(val selection: Selection, val nowMs: Long) {
    val steps = with(selection.period) { (stepAt(nowMs) - steps + 1)..stepAt(nowMs) }
    val withEarlier = (steps.first - selection.period.steps)..steps.last

    fun selected(cells: List<Cell>) = onNetwork(cells).filter { it.key.step in steps }

    fun summarise(app: String?, cells: List<Cell>): AppSummary {
        val (within, earlier) = onNetwork(cells).partition { it.key.step in steps }
        val byStep = within.groupBy { it.key.step }
        return AppSummary(app, figures(within), figures(earlier), steps.map { figures(byStep[it].orEmpty()) })
    }

    fun byNetwork(cells: List<Cell>): Map<NetworkType?, Figures> {
        val within = cells.filter { it.key.step in steps }.ifEmpty { return emptyMap() }
        return (within.groupBy { it.network } + (null to within)).mapValues { figures(it.value) }
    }

    private fun onNetwork(cells: List<Cell>) =
        cells.filter { selection.network == null || it.network == selection.network }

    private fun figures(cells: List<Cell>) = cells.map { it.rollup }.figures()
}
