package org.pingless.store.stats

import org.pingless.measure.Measurement
import org.pingless.measure.bits
import org.pingless.schema.Kind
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

    /** Attempts with a usable time, timed refusals included, unless they began under heavy load. */
    var samples = 0L
        private set

    /** Attempts that did not succeed, unless the app gave up, or the device had no route, slept or changed network. */
    var failures = 0L
        private set

    val isExact: Boolean get() = samples <= sampleLimit

    /** A transfer is no attempt, and is not counted. */
    fun add(record: Measurement) {
        if (record.kind == Kind.KIND_TRANSFER) return
        val isSample = isRttUsable(record.flags.bits) && isHeadline(record.load.value)
        add(record.rttUs?.takeIf { isSample }, isFailure(record.outcome, record.flags.bits))
    }

    /** Counts an attempt whose usable time, if it has one, is [timeUs]. */
    fun add(timeUs: Long?, failed: Boolean) {
        attempts++
        if (failed) failures++
        if (timeUs == null) return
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
        return percentile(fraction, size) { timesUs[it].toDouble() }?.div(1000)
    }
}
