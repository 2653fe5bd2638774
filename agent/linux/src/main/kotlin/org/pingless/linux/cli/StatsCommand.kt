package org.pingless.linux.cli

import com.github.ajalt.clikt.core.UsageError
import com.github.ajalt.clikt.parameters.options.default
import com.github.ajalt.clikt.parameters.options.flag
import com.github.ajalt.clikt.parameters.options.option
import com.github.ajalt.clikt.parameters.types.choice
import com.github.ajalt.clikt.parameters.types.enum
import org.pingless.linux.state.LinuxClock
import org.pingless.schema.GetPublishedResponse
import org.pingless.schema.Kind
import org.pingless.store.AgentException
import org.pingless.store.Store
import org.pingless.store.dataUse
import org.pingless.store.latestRecords
import org.pingless.store.stats.Tally
import org.pingless.store.stats.byApp
import org.pingless.store.word
import org.pingless.study.Comparison
import org.pingless.study.compareWith
import java.util.Locale

internal class StatsCommand(private val terminal: Terminal) : AgentCommand("stats", "Show this device's own results.") {
    private val show by option(
        "--show",
        help = "Only one part: the times, the data used by each app, the delay under load, or the answers on what is " +
            "wrong (default: all parts, or in JSON the times)",
    ).enum<Part> { it.name.lowercase() }
    private val by by option("--by", help = "What to group by (default: app)").choice("app", "domain").default("app")
    private val kind by option("--kind", help = "Which attempts (default: tcp)")
        .choice("tcp" to Kind.KIND_TCP, "dns" to Kind.KIND_DNS, "quic" to Kind.KIND_QUIC, "stun" to Kind.KIND_STUN)
        .default(Kind.KIND_TCP)
    private val label by option("--label", metavar = "NAME", help = "Only the runs that were given this label")
    private val format by option("--format", help = "(default: table)").choice("table", "json").default("table")
    private val offline by option(
        "--offline",
        help = "Do not fetch the study's published figures to compare with",
    ).flag()

    private enum class Part { TIMES, DATA, LOAD, ANSWERS }

    private var hasPrinted = false

    override fun execute() = state.openStore().use { store ->
        if (show == Part.DATA && label != null) throw UsageError("data is kept for all runs together, not by --label")
        label?.let(store::runsLabelled)
        val latest by lazy { store.latestRecords(label) }
        val parts = show?.let(::listOf) ?: if (format == "json") listOf(Part.TIMES) else Part.entries
        val printComparisons = if (Part.TIMES in parts) printTimes(store) else null
        if (Part.DATA in parts && label == null) print(dataByApp(store), ::dataTable, ::dataJson, NO_DATA)
        if (Part.LOAD in parts) print(latest.underLoad(), ::underLoadTable, ::underLoadJson, NO_LOAD)
        if (Part.ANSWERS in parts) print(latest.answers(LinuxClock.wallMs()), ::answersText, ::answersJson, NO_ANSWER)
        printComparisons?.invoke()
        val dropped = store.droppedRecords
        if (dropped > 0) terminal.complain("not counted: ${records(dropped)} dropped for lack of room or time")
    }

    private fun dataByApp(store: Store) = store.dataUse(0, Long.MAX_VALUE, stepMs = Long.MAX_VALUE).byApp()

    /** A part without rows is left out, unless it was asked for by name. */
    private fun <T> print(rows: List<T>, asText: (List<T>) -> String, asJson: (List<T>) -> String, ifEmpty: String) {
        when {
            format == "json" -> print(asJson(rows))
            rows.isNotEmpty() -> print(asText(rows))
            show != null -> print(ifEmpty)
        }
    }

    private fun print(paragraph: String) {
        terminal.out.println(if (hasPrinted) "\n$paragraph" else paragraph)
        hasPrinted = true
    }

    /** Returns what prints the study's figures, if it has any. Those come last, after all of the device's own. */
    private fun printTimes(store: Store): (() -> Unit)? {
        val rows = tally(store)
        val isComparable = rows.isNotEmpty() && by == "app" && kind == Kind.KIND_TCP && !offline && label == null
        val published = (if (isComparable) fetchPublished(store) else null) ?: GetPublishedResponse()
        val comparisons = store.compareWith(published)
        print(
            when {
                format == "json" -> asJson(rows, comparisons.groupBy { it.others.app }, published)
                rows.isEmpty() -> "No ${kind.word} records yet. Measure with: pingless-agent run -- COMMAND"
                else -> asTable(rows)
            },
        )
        if (comparisons.isEmpty()) return null
        return {
            if (format == "table") print(asTable(comparisons, published.month))
            if (published.synthetic) terminal.err.println("The study's figures are synthetic: simulated, not measured.")
            if (published.attribution.isNotEmpty()) terminal.err.println(published.attribution.inert())
        }
    }

    /** Tallies the stored records by app or by domain, the busiest group first. */
    private fun tally(store: Store): List<Pair<String?, Tally>> {
        val groups = HashMap<String?, Tally>()
        var read = 0L
        store.forEachRecord(label) {
            if (++read % 20_000 == 0L) terminal.showProgress("Read ${records(read)}")
            if (it.kind == kind) groups.getOrPut(if (by == "app") it.app?.name else it.domain, ::Tally).add(it)
        }
        terminal.clearProgress()
        return groups.toList().sortedWith(compareBy({ -it.second.attempts }, { it.first }))
    }

    private fun fetchPublished(store: Store): GetPublishedResponse? = try {
        state.participant(store).takeIf { it.membership != null }?.published()
    } catch (failure: AgentException) {
        terminal.complain("not compared with others: ${explain(failure, state)}")
        null
    }

    private fun asTable(comparisons: List<Comparison>, month: String) = textTable(
        listOf("app on ISP", "your median ms", "others' in ${month.inert()}", "their devices"),
        comparisons.map { (others, medianMs) ->
            val yours = "%.2f".format(Locale.ROOT, medianMs)
            listOf("${others.app} on ${others.isp}", yours, others.median_ms, "${others.devices}+")
        },
    )

    private fun asTable(rows: List<Pair<String?, Tally>>) = textTable(
        listOf(by, "attempts", "samples", "failures", "median ms", "p95 ms"),
        rows.map { (name, it) -> listOf(name, it.attempts, it.samples, it.failures, it.cell(0.5), it.cell(0.95)) },
    )

    private fun asJson(
        rows: List<Pair<String?, Tally>>,
        comparisons: Map<String?, List<Comparison>>,
        published: GetPublishedResponse,
    ) = jsonArray(rows) { (group, tally) ->
        name(by).value(group)
        name("attempts").value(tally.attempts)
        name("samples").value(tally.samples)
        name("failures").value(tally.failures)
        name("median_ms").value(tally.percentileMs(0.5))
        name("p95_ms").value(tally.percentileMs(0.95))
        comparisons[group]?.let { byIsp ->
            name("on_isps").objects(byIsp) { (others, medianMs, samples) ->
                name("isp").value(others.isp)
                name("country").value(others.country.ifEmpty { null })
                name("samples").value(samples)
                name("median_ms").value(medianMs)
                name("others_median_ms").value(others.median_ms.toLong())
                name("others_devices").value(others.devices.toLong())
                name("others_month").value(published.month)
                name("others_synthetic").value(published.synthetic)
            }
        }
    }
}

private const val NO_DATA = "No data has been carried yet. Measure with: pingless-agent run -- COMMAND"
private const val NO_LOAD = "No delay under load yet. It takes connections to one server both during a large " +
    "transfer and on an idle link."
private const val NO_ANSWER = "The latest records point to no one cause. That does not prove that all is well."
