package org.pingless.linux.cli

import org.pingless.linux.budget.BudgetCheck
import org.pingless.linux.budget.Result
import org.pingless.linux.budget.THIRD_PARTY_DOMAINS
import org.pingless.linux.budget.Verdict
import java.math.BigDecimal
import java.math.RoundingMode

/** Beside the 125 of the agent's own failures, and apart from the statuses that commands usually give. */
internal const val OVER_BUDGET_STATUS = 123

/** Prints how each limit fared, and returns the run's status. A command's own failure comes before the budget's. */
internal fun Terminal.report(check: BudgetCheck, commandStatus: Int): Int {
    val verdicts = check.verdicts()
    val headings = listOf("domain", "budget", "measured", "limit", "samples", "result")
    err.println("\n" + textTable(headings, verdicts.map(::row), nameColumns = 2))
    if (verdicts.any { it.key == THIRD_PARTY_DOMAINS && it.result == Result.OVER }) {
        err.println("Third-party domains: ${check.thirdParties.joinToString().inert()}")
    }
    fun named(result: Result) = verdicts.filter { it.result == result }.map { it.key }.distinct().joinToString()
    val faults = listOfNotNull(
        named(Result.OVER).ifEmpty { null }?.let { "over the limit for $it" },
        named(Result.NO_DATA).ifEmpty { null }?.let { "nothing was measured for $it" },
        check.missed.takeIf { it > 0 }?.let { "attempts that were not measured: $it" },
    )
    if (faults.isEmpty()) {
        err.println(
            "The budget is met.",
        )
    } else {
        complain("budget not met: ${faults.joinToString("; ")}")
    }
    if (commandStatus != 0) complain("the command failed with status $commandStatus")
    return if (commandStatus == 0 && faults.isNotEmpty()) OVER_BUDGET_STATUS else commandStatus
}

private fun row(verdict: Verdict) = with(verdict) {
    // A time that is over its limit is rounded up, so that it never looks equal to it.
    val rounding = if (result == Result.OVER) RoundingMode.UP else RoundingMode.HALF_UP
    val measured = value?.let { BigDecimal.valueOf(it).setScale(if (samples == null) 0 else 2, rounding) }
    val word = when (result) {
        Result.WITHIN -> "ok"
        Result.OVER -> "OVER"
        Result.NO_DATA -> "NO DATA"
    }
    val limit = BigDecimal.valueOf(highest).stripTrailingZeros().toPlainString()
    listOf(scope, key, measured ?: "-", limit, samples ?: "", word)
}
