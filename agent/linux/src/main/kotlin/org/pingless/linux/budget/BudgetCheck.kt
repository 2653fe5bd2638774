package org.pingless.linux.budget

import org.pingless.measure.Measurement

internal enum class Result { WITHIN, OVER, NO_DATA }

/** How one limit fared for the destinations of a [scope]. Only a time has [samples], and without them no [value]. */
internal class Verdict(
    val scope: String,
    val key: String,
    val highest: Double,
    val value: Double?,
    val samples: Long?,
) {
    val result = when {
        value == null -> Result.NO_DATA
        value > highest -> Result.OVER
        else -> Result.WITHIN
    }
}

/** Holds a run's records to a [budget]. For one thread at a time. */
internal class BudgetCheck(private val budget: Budget) {
    private val run = RunFigures()
    private val byPattern = budget.domains.mapValues { Figures() }

    /** Attempts that have no record. With any, no limit is known to have been kept. */
    var missed = 0L

    fun add(record: Measurement) {
        run.add(record)
        val destination = record.destination?.takeIf { record.isLookUpOrConnection } ?: return
        for ((pattern, figures) in byPattern) if (pattern.matches(destination)) figures.add(record)
    }

    /** The third parties that the command tried to connect to. A look-up alone does not reach them. */
    val thirdParties: List<String>
        get() = run.byDestination.filterValues { it[Stage.CONNECT].attempts > 0 }.keys
            .filter { name -> budget.thirdParties?.firstParty?.none { it.matches(name) } == true }

    fun verdicts(): List<Verdict> {
        // A run without traffic is a broken one, and a domain without any is a misspelt one, unless the budget says so.
        val hasRun = !run.overall.isEmpty || budget.overall.forbidsConnections
        val thirdParties = budget.thirdParties?.let {
            Verdict(OVERALL, THIRD_PARTY_DOMAINS, it.highest, thirdParties.size.toDouble().takeIf { hasRun }, null)
        }
        return budget.overall.map { it.judge(OVERALL, run.overall, hasRun) } + listOfNotNull(thirdParties) +
            budget.eachDomain.flatMap(::judgeEachDomain) +
            byPattern.flatMap { (pattern, figures) ->
                val limits = budget.domains.getValue(pattern)
                val hasData = !figures.isEmpty || (hasRun && limits.forbidsConnections)
                limits.map { it.judge("$pattern", figures, hasData) }
            }
    }

    /** The destinations that are over the limit, or else the one that came nearest. */
    private fun judgeEachDomain(limit: Limit): List<Verdict> {
        val judged = run.byDestination.map { (name, figures) -> limit.judge("each: $name", figures, hasData = true) }
            .filter { it.value != null }.sortedByDescending { it.value }
        return judged.filter { it.result == Result.OVER }.ifEmpty { judged.take(1) }
            .ifEmpty { listOf(limit.judge("each domain", Figures(), hasData = false)) }
    }

    private fun Limit.judge(scope: String, figures: Figures, hasData: Boolean): Verdict {
        val samples = measure.stage?.let { figures[it].samples }
        return Verdict(scope, measure.key, highest, measure.of(figures).takeIf { hasData }, samples)
    }

    private val List<Limit>.forbidsConnections get() = any { it.measure == Measure.CONNECTIONS && it.highest == 0.0 }

    private companion object {
        const val OVERALL = "(all)"
    }
}
