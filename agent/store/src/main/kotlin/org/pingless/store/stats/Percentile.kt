package org.pingless.store.stats

/** Interpolates between neighbours among [size] sorted values, as SQL's `percentile_cont` does. */
internal fun percentile(fraction: Double, size: Int, valueAt: (rank: Int) -> Double): Double? {
    if (size == 0) return null
    val position = fraction * (size - 1)
    val rank = position.toInt()
    val below = valueAt(rank)
    return if (position > rank && below.isFinite()) below + (position - rank) * (valueAt(rank + 1) - below) else below
}

/** The list must not be empty. */
internal fun List<Double>.percentile(fraction: Double) = checkNotNull(percentile(fraction, size, sorted()::get))

internal fun List<Double>.median() = percentile(0.5)
