package org.pingless.store.stats

import org.pingless.measure.Measurement
import org.pingless.schema.Flag
import org.pingless.schema.Outcome
import kotlin.random.Random

/**
 * The figures of one group of records, by the rules of the server's `summary`.
 * Past [sampleLimit] samples it keeps a uniform draw of them, and its percentiles are estimates.
 */
class Tally(private val sampleLimit: Int = Int.MAX_VALUE) {
    private var timesUs = LongArray(0)
    private val random = Random(0)

    var attempts = 0L
        private set

    /** Attempts with a usable time, timed refusals included. */
    var samples = 0L
        private set

    /** Attempts that did not succeed, unless the app gave up, or the device had no route, slept or changed network. */
    var failures = 0L
        private set

    val isExact: Boolean get() = samples <= sampleLimit

    fun add(record: Measurement) {
        val flags = record.flags.sumOf { it.value }
        add(record.rttUs?.takeIf { isUsable(flags) } ?: NO_TIME, isFailure(record.outcome, flags))
    }

    /** Counts an attempt whose usable time is [timeUs], or [NO_TIME]. */
    internal fun add(timeUs: Long, failed: Boolean) {
        attempts++
        if (failed) failures++
        if (timeUs == NO_TIME) return
        val slot = if (samples < sampleLimit) samples else random.nextLong(samples + 1)
        samples++
        if (slot >= sampleLimit) return
        if (slot >= timesUs.size) timesUs = timesUs.copyOf(minOf(2 * slot + 2, sampleLimit.toLong()).toInt())
        timesUs[slot.toInt()] = timeUs
    }

    /** Null without a sample. */
    fun percentileMs(fraction: Double): Double? {
        val size = minOf(samples, sampleLimit.toLong()).toInt()
        timesUs.sort(0, size)
        return percentile(fraction, size, timesUs::get)?.div(1000)
    }
}

/** Interpolates between neighbours among [size] sorted values, as SQL's `percentile_cont` does. */
internal fun percentile(fraction: Double, size: Int, valueAt: (rank: Int) -> Long): Double? {
    if (size == 0) return null
    val position = fraction * (size - 1)
    val rank = position.toInt()
    val below = valueAt(rank)
    return if (position > rank) below + (position - rank) * (valueAt(rank + 1) - below) else below.toDouble()
}

private const val NO_TIME = Long.MIN_VALUE

private val INTERRUPTED = Flag.FLAG_NETWORK_CHANGED.value or Flag.FLAG_SLEPT.value
private val UNUSABLE = INTERRUPTED or Flag.FLAG_AMBIGUOUS.value

/** Whether the times of an attempt with this sum of flags count as samples. */
internal fun isUsable(flags: Int) = flags and UNUSABLE == 0

internal fun isFailure(outcome: Outcome, flags: Int) = when (outcome) {
    Outcome.OUTCOME_OK, Outcome.OUTCOME_ABORTED -> false
    Outcome.OUTCOME_TIMEOUT, Outcome.OUTCOME_UNREACHABLE -> flags and (INTERRUPTED or Flag.FLAG_NO_ROUTE.value) == 0
    else -> flags and Flag.FLAG_NO_ROUTE.value == 0
}
