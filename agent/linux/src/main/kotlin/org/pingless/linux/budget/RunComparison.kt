package org.pingless.linux.budget

/** The runs that share a label. */
internal class RunSet(val runs: Long, val figures: RunFigures)

/** One figure of two sets of runs, for a [destination] or, with null, for all. A count has no [stage]. */
internal class RunComparison(
    val destination: String?,
    val key: String,
    val stage: Stage?,
    val first: Side,
    val second: Side,
    val verdict: String?,
) {
    /** A median in milliseconds with its number of samples, or a count per run. */
    class Side(val value: Double?, val samples: Long? = null)

    val title get() = stage?.let { "${it.title} ms" } ?: key

    /** To the microsecond, as the times are. */
    val change get() = first.value?.let { second.value?.minus(it) }?.let { Math.round(it * 1000) / 1000.0 }
}

/** The figures that either side has: first overall, and then for each destination. */
internal fun compare(first: RunSet, second: RunSet): List<RunComparison> {
    val destinations = (first.figures.byDestination.keys + second.figures.byDestination.keys).sorted()
    return (listOf(null) + destinations).flatMap { destination ->
        val (before, after) = listOf(first, second).map {
            if (destination == null) it.figures.overall else it.figures.byDestination[destination] ?: Figures()
        }
        val presence = "new".takeIf { before.isEmpty } ?: "gone".takeIf { after.isEmpty }
        val counts = listOf("connections" to Figures::connections, "failures" to Figures::failures)
            .filter { (_, count) -> count(before) + count(after) > 0 }.map { (key, count) ->
                val old = RunComparison.Side(count(before).toDouble() / first.runs)
                val new = RunComparison.Side(count(after).toDouble() / second.runs)
                RunComparison(destination, key, null, old, new, presence)
            }
        counts + Stage.entries.filter { before[it].samples + after[it].samples > 0 }.map { stage ->
            val (old, new) = listOf(before, after).map {
                RunComparison.Side(it[stage].percentileMs(0.5), it[stage].samples)
            }
            // Over all destinations a median also moves with their mix, so it is not judged.
            val change = TimeChange.between(before[stage], after[stage]).words
            val verdict = presence ?: change.takeIf { destination != null || stage == Stage.DNS }
            RunComparison(destination, "${stage.key}_median_ms", stage, old, new, verdict)
        }
    }
}
