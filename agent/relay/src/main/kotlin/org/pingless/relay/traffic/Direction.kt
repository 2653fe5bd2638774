package org.pingless.relay.traffic

import org.pingless.relay.loop.MILLISECOND
import org.pingless.relay.loop.SECOND

/** In bytes a second. A full link of 1 Mb/s, the slowest that is catered for, carries more than this. */
internal const val FILLING_RATE = 87_500

/** What one flow has lately moved across the link in one direction. [link] is the sum over all flows, if it counts. */
internal class Direction(private val link: RecentBytes?, val transfers: Transfers, now: Long) {
    private val recent = RecentBytes(now)

    fun add(count: Int, now: Long) {
        link?.add(count, now)
        recent.add(count, now)
        transfers.add(count, now)
    }

    fun inSecondUntil(time: Long) = recent.inSeconds(time, 1)

    /** The longest silence after which the next bytes may still be on their way. A slow link delivers them in lumps. */
    val patience: Long
        get() = with(transfers) {
            ((lastAt - beganAt) / maxOf(1, bytes / LUMP_BYTES)).coerceIn(Transfers.LEAST_PAUSE, MOST_PATIENCE)
        }

    fun isFlowing(now: Long) = transfers.bytes > 0 && now - transfers.lastAt <= patience

    /**
     * In bytes a second, if the current transfer has outlasted or outgrown a web page's objects, and else 0. The longer
     * of the two spans bridges the silence that a lost packet causes.
     */
    fun sustainedRate(now: Long): Long = when {
        now - transfers.beganAt < SECOND && transfers.bytes < Transfers.LARGE_BYTES -> 0
        else -> maxOf(recent.inSeconds(now, 1), recent.inSeconds(now, 3) / 3)
    }

    private companion object {
        const val LUMP_BYTES = 32_000
        const val MOST_PATIENCE = 300 * MILLISECOND
    }
}
