package org.pingless.linux.cli

import com.github.ajalt.clikt.parameters.options.default
import com.github.ajalt.clikt.parameters.options.option
import com.github.ajalt.clikt.parameters.types.choice
import org.pingless.schema.Kind
import org.pingless.study.Tally

internal class StatsCommand(private val terminal: Terminal) : AgentCommand("stats", "Show this device's own results.") {
    private val by by option("--by", help = "What to group by (default: app)").choice("app", "domain").default("app")
    private val kind by option("--kind", help = "Which attempts (default: tcp)")
        .choice("tcp" to Kind.KIND_TCP, "dns" to Kind.KIND_DNS, "quic" to Kind.KIND_QUIC).default(Kind.KIND_TCP)
    private val format by option("--format", help = "(default: table)").choice("table", "json").default("table")

    override fun execute() {
        val groups = HashMap<String?, Tally>()
        var read = 0L
        val dropped = state.openStore().use { store ->
            store.forEachRecord {
                if (++read % 20_000 == 0L) terminal.showProgress("Read ${records(read)}")
                if (it.kind == kind) groups.getOrPut(if (by == "app") it.app?.name else it.domain, ::Tally).add(it)
            }
            store.droppedRecords
        }
        terminal.clearProgress()
        val rows = groups.toList().sortedWith(compareBy({ -it.second.attempts }, { it.first }))
        terminal.out.println(
            when {
                format == "json" -> asJson(rows)
                rows.isEmpty() -> "No ${kind.word} records yet. Measure with: pingless-agent run -- COMMAND"
                else -> asTable(rows)
            },
        )
        if (dropped > 0) terminal.complain("not counted: ${records(dropped)} dropped for lack of room or time")
    }

    private fun asTable(rows: List<Pair<String?, Tally>>) = textTable(
        listOf(by, "attempts", "samples", "failures", "median ms", "p95 ms"),
        rows.map { (name, it) -> listOf(name, it.attempts, it.samples, it.failures, it.cell(0.5), it.cell(0.95)) },
    )

    private fun asJson(rows: List<Pair<String?, Tally>>) = json {
        beginArray()
        for ((group, tally) in rows) {
            beginObject()
            name(by).value(group)
            name("attempts").value(tally.attempts)
            name("samples").value(tally.samples)
            name("failures").value(tally.failures)
            name("median_ms").value(tally.percentileMs(0.5))
            name("p95_ms").value(tally.percentileMs(0.95))
            endObject()
        }
        endArray()
    }
}
