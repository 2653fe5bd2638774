package org.pingless.android.tunnel

/** Longer than most servers take to answer. */
internal const val QUIET_MS = 5_000L

private const val WINDOW_MS = 10_000L

/** Less than the thinnest voice call brings in [WINDOW_MS], and more than a portal's DNS answers do. */
private const val REAL_BYTES_DOWN = 5_000

/** Retries go out on a dead network too, so sending alone must be far more to count. */
private const val REAL_BYTES_UP = 100_000

/** What a relay has carried of late, from readings of its byte counts. Times are since boot. Any thread may call. */
internal class RecentTraffic {
    private class Reading(val atMs: Long, val bytesUp: Long, val bytesDown: Long)

    /** The first is the newest that is at least [WINDOW_MS] old, or else the relay's start. */
    private val readings = ArrayDeque(listOf(Reading(0, 0, 0)))
    private var changedAtMs: Long? = null

    @Synchronized
    fun add(nowMs: Long, bytesUp: Long, bytesDown: Long) {
        val last = readings.last()
        if (bytesUp != last.bytesUp || bytesDown != last.bytesDown) changedAtMs = nowMs
        readings.add(Reading(nowMs, bytesUp, bytesDown))
        while (nowMs - readings[1].atMs >= WINDOW_MS) readings.removeAt(0)
    }

    /** Whether it has carried anything in the last few seconds. */
    @Synchronized
    fun isBusy(nowMs: Long) = changedAtMs?.let { nowMs - it < QUIET_MS } == true

    /** Whether it has carried more than apps' retries on a network that leads nowhere. */
    @Synchronized
    fun isReal(): Boolean {
        val (before, now) = readings.first() to readings.last()
        return now.bytesDown - before.bytesDown >= REAL_BYTES_DOWN || now.bytesUp - before.bytesUp >= REAL_BYTES_UP
    }
}
