package org.pingless.store.answers

import org.pingless.store.stats.Observation
import org.pingless.store.stats.median
import kotlin.math.abs

internal const val MINUTE_MS = 60_000L
internal const val HOUR_MS = 60 * MINUTE_MS

/** One time that a rule may rest on. A look-up that got no answer takes infinitely long. */
internal class Sample(val source: Observation, val ms: Double) {
    val timeMs get() = source.record.timeMs
    val app get() = source.record.app
}

/** Fewer samples than this are no yardstick. */
internal const val LEAST_SAMPLES = 5

/** The median, or null if there are too few samples. */
internal fun List<Sample>.typicalMs(): Double? = takeIf { size >= LEAST_SAMPLES }?.map { it.ms }?.median()

/**
 * The latest few minutes in which there were samples of some sort. A trouble is judged on these alone, so that hours of
 * health do not hide one that has just begun, and one that has ended is soon forgotten.
 *
 * The samples of one burst share their luck, so they are grouped in moments, and each moment counts once.
 */
internal class Spell private constructor(private val moments: List<List<Sample>>) {
    val samples = moments.flatten()
    val typicalMs = samples.map { it.ms }.median()
    val basis = Basis(samples.size, samples.first().timeMs)
    val startMs = samples.last().timeMs

    /** Whether at least [share] of the samples are slow, and the last moments show no recovery. */
    fun isSlow(share: Double, isSlow: (Sample) -> Boolean): Boolean {
        val shares = moments.map { it.count(isSlow).toDouble() / it.size }
        return shares.average() >= share && shares.take(LAST_MOMENTS).average() >= 0.5
    }

    /** Those of [others] that were taken within a minute of one of the moments, and so met the same network. */
    fun alongside(others: List<Sample>) =
        others.filter { other -> moments.any { abs(it.first().timeMs - other.timeMs) <= MINUTE_MS } }

    companion object {
        /** A moment is half a minute, unless the samples span so little time that they need shorter ones. */
        private val MOMENT_MS = listOf(30_000L, 5_000L, 500L)
        private const val LEAST_MOMENTS = 6
        private const val LAST_MOMENTS = 3

        /** Null if there are too few samples, or none since [freshFromMs]. */
        fun of(newestFirst: List<Sample>, freshFromMs: Long, mostMoments: Int = 16): Spell? {
            if (newestFirst.none { it.timeMs >= freshFromMs }) return null
            return MOMENT_MS.asSequence().map { lengthMs -> newestFirst.groupBy { it.timeMs / lengthMs }.values }
                .find { it.size >= LEAST_MOMENTS }?.let { Spell(it.take(mostMoments)) }
        }
    }
}
