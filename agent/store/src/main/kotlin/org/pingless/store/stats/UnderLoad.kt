package org.pingless.store.stats

import org.pingless.schema.Load
import org.pingless.schema.LoadDirection
import org.pingless.schema.NetworkType

/** The steps of the IETF's draft on responsiveness, which grade a round trip under load. */
enum class Responsiveness(private val belowMs: Double) {
    EXCELLENT(10.0),
    GOOD(60.0),
    FAIR(200.0),
    POOR(Double.POSITIVE_INFINITY),
    ;

    companion object {
        fun of(loadedMs: Double) = entries.first { loadedMs < it.belowMs }
    }
}

/**
 * Round trips on an idle link, against those to the same servers while the device's own traffic filled it.
 * Each time is a median over servers, so [addedMs] need not be the difference of the other two.
 *
 * @property samples counts the round trips under load.
 */
data class UnderLoad(
    val network: NetworkType,
    val direction: LoadDirection,
    val samples: Int,
    val idleMs: Double,
    val loadedMs: Double,
    val addedMs: Double,
) {
    val responsiveness get() = Responsiveness.of(loadedMs)
}

private const val LEAST_LOADED_SAMPLES = 3

/** One row for each kind of network and direction that has enough samples, by the server's rule for one device. */
internal fun List<Observation>.underLoad(): List<UnderLoad> {
    val idleMs = idleTimes()
    return filter { it.showsQueue && it.record.load == Load.LOAD_HEAVY && it.path in idleMs }
        .groupBy { it.session.network to it.record.loadDirection }
        .filterValues { it.size >= LEAST_LOADED_SAMPLES }
        .map { (key, loaded) ->
            val pairs = loaded.mediansByPath().map { (path, loadedMs) -> idleMs.getValue(path) to loadedMs }
            UnderLoad(
                network = key.first,
                direction = key.second,
                samples = loaded.size,
                idleMs = pairs.map { it.first }.median(),
                loadedMs = pairs.map { it.second }.median(),
                addedMs = pairs.map { it.second - it.first }.median(),
            )
        }.sortedWith(compareBy({ it.network }, { it.direction }))
}

/** The median round trip of each [path] on an idle link. */
internal fun List<Observation>.idleTimes() =
    filter { it.showsQueue && it.record.load == Load.LOAD_IDLE }.mediansByPath()

/** A router answers look-ups before the queue. Only an idle radio has to wake, which would hide a queue. */
internal val Observation.showsQueue get() = isConnection && rttMs != null && !wokeRadio

/** Equal for connections whose times may be compared. */
internal val Observation.path: Any get() = listOf(session.network, session.radio, session.isp?.name, destination)

private fun List<Observation>.mediansByPath() =
    groupBy { it.path }.mapValues { (_, own) -> own.mapNotNull { it.rttMs }.median() }
