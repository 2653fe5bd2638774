package org.pingless.linux.cli

import com.github.ajalt.clikt.parameters.arguments.argument
import com.github.ajalt.clikt.parameters.arguments.pair
import com.github.ajalt.clikt.parameters.options.default
import com.github.ajalt.clikt.parameters.options.option
import com.github.ajalt.clikt.parameters.types.choice
import org.pingless.linux.budget.RunComparison
import org.pingless.linux.budget.RunFigures
import org.pingless.linux.budget.RunSet
import org.pingless.linux.budget.TimeChange
import org.pingless.linux.budget.compare
import java.util.Locale

internal class CompareCommand(private val terminal: Terminal) :
    AgentCommand("compare", "Compare the runs that have two labels, domain by domain.") {
    private val format by option("--format", help = "(default: table)").choice("table", "json").default("table")
    private val labels by argument("LABEL", help = "Two labels from `run --label`: the baseline, then the other").pair()

    override fun execute() {
        val (first, second) = state.openStore().use { store ->
            labels.toList().map { label ->
                RunSet(store.runsLabelled(label), RunFigures().apply { store.forEachRecord(label, ::add) })
            }
        }
        val rows = compare(first, second)
        if (format == "json") return terminal.out.println(asJson(rows))
        val runs = labels.toList().zip(listOf(first, second)) { label, set ->
            "${label.inert()} has ${set.runs} ${if (set.runs == 1L) "run" else "runs"}"
        }
        terminal.out.println(if (rows.isEmpty()) "Neither has a connection or a DNS query." else asTable(rows))
        terminal.out.println("\n${runs.joinToString(", and ")}. Times are medians, and counts are per run.")
        if (rows.any { it.verdict == TimeChange.TOO_FEW_SAMPLES.words }) {
            terminal.out.println(
                "A time needs ${TimeChange.MIN_SAMPLES} samples on each side to be judged. Run again with the same " +
                    "labels to add some.",
            )
        }
    }

    private fun asTable(rows: List<RunComparison>) = textTable(
        listOf("domain", "", labels.first.inert(), "samples", labels.second.inert(), "samples", "change", ""),
        rows.mapIndexed { index, row ->
            val isContinued = index > 0 && rows[index - 1].destination == row.destination
            fun cell(value: Double?, sign: String = "") = when {
                value == null -> "-"
                row.stage == null && value % 1 == 0.0 -> "%$sign.0f".format(Locale.ROOT, value)
                else -> "%$sign.2f".format(Locale.ROOT, value)
            }
            listOf(if (isContinued) "" else row.destination ?: "(all)", row.title) +
                listOf(row.first, row.second).flatMap { listOf(cell(it.value), it.samples ?: "") } +
                listOf(cell(row.change, sign = "+"), row.verdict.orEmpty())
        },
        nameColumns = 2,
    )

    private fun asJson(rows: List<RunComparison>) = jsonArray(rows) { row ->
        name("domain").value(row.destination)
        name("figure").value(row.key)
        for ((side, figure) in listOf("first" to row.first, "second" to row.second)) {
            name(side).value(figure.value)
            name("${side}_samples").value(figure.samples)
        }
        name("change").value(row.change)
        name("verdict").value(row.verdict)
    }
}
