package org.pingless.linux.budget

import org.pingless.store.stats.Tally
import kotlin.math.abs
import kotlin.math.exp
import kotlin.math.ln

/** What two sets of times allow one to say about the second. */
internal enum class TimeChange(val words: String) {
    SLOWER("slower"),
    FASTER("faster"),
    UNCLEAR("no clear change"),
    TOO_FEW_SAMPLES("too few samples"),
    ;

    companion object {
        /** With fewer, even the lowest and the highest time do not enclose the median 19 times in 20. */
        const val MIN_SAMPLES = 6

        /** Runs on a quiet network differ by less than this from each other, however many samples they have. */
        private const val LEAST_MS = 1.0
        private const val LEAST_SHARE = 0.05

        /** A change counts if the medians' 95% intervals do not overlap, and it is large enough to matter. */
        fun between(first: Tally, second: Tally): TimeChange {
            val before = first.medianInterval() ?: return TOO_FEW_SAMPLES
            val after = second.medianInterval() ?: return TOO_FEW_SAMPLES
            val (usual, now) = listOf(first, second).map { checkNotNull(it.percentileMs(0.5)) }
            return when {
                abs(now - usual) < maxOf(LEAST_MS, LEAST_SHARE * usual) -> UNCLEAR
                after.start > before.endInclusive -> SLOWER
                after.endInclusive < before.start -> FASTER
                else -> UNCLEAR
            }
        }
    }
}

/** The median's 95% interval, from order statistics, so that it assumes nothing of the distribution. */
internal fun Tally.medianInterval(): ClosedFloatingPointRange<Double>? {
    if (samples < TimeChange.MIN_SAMPLES) return null
    // The number of samples below the median is binomial. Its chances are kept as logarithms, which do not underflow.
    var logChance = -samples * ln(2.0)
    var tail = exp(logChance)
    var rank = 0
    while (true) {
        logChance += ln((samples - rank) / (rank + 1.0))
        tail += exp(logChance)
        if (tail > 0.025) break
        rank++
    }
    val fraction = rank / (samples - 1.0)
    return checkNotNull(percentileMs(fraction))..checkNotNull(percentileMs(1 - fraction))
}
