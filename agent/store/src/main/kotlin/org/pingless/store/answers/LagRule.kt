// Does the connection lag under load? Each time is set against the same server's on an idle link, so a far server or a
// slow line does not count. Nor does a network that was as slow just before and after the load.
package org.pingless.store.answers

import org.pingless.schema.Load
import org.pingless.schema.LoadDirection
import org.pingless.store.stats.idleTimes
import org.pingless.store.stats.path
import org.pingless.store.stats.percentile
import org.pingless.store.stats.showsQueue
import org.pingless.store.stats.underLoad
import kotlin.math.abs

/** As in the server's diagnosis. */
private const val LAG_MS = 60.0

private const val NEIGHBOURS = 8

internal fun Stay.lag(direction: LoadDirection): Answer.Lag? {
    val idleMs = records.idleTimes()
    val excesses = records.filter { it.showsQueue }.mapNotNull { connection ->
        idleMs[connection.path]?.let { Sample(connection, checkNotNull(connection.rttMs) - it) }
    }
    val loaded = excesses.filter { with(it.source.record) { load == Load.LOAD_HEAVY && loadDirection == direction } }
    val idle = excesses.filter { it.source.record.load == Load.LOAD_IDLE }
    // A queue stays as it is between downloads, which may be hours apart.
    val spell = Spell.of(loaded, freshFromMs = nowMs - 24 * HOUR_MS) ?: return null
    if (!spell.isSlow(0.65) { it.ms >= LAG_MS + 2 * idle.unrestAround(it.timeMs) }) return null
    val delay = (spell.samples + idle).map { it.source }.underLoad().singleOrNull()
    return delay?.takeIf { it.addedMs >= LAG_MS }?.let { Answer.Lag(spell.basis, it) }
}

/** How far the slower of the idle excesses just before and after [timeMs] go. The list is newest first. */
private fun List<Sample>.unrestAround(timeMs: Long): Double {
    val index = binarySearch { timeMs.compareTo(it.timeMs) }.let { if (it < 0) -it - 1 else it }
    return subList(maxOf(0, index - NEIGHBOURS), minOf(size, index + NEIGHBOURS)).map { abs(it.ms) }.percentile(0.75)
}
