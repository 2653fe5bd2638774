package org.pingless.relay.traffic

import org.pingless.relay.api.FlowCounts
import org.pingless.relay.api.FlowObserver
import org.pingless.relay.loop.SECOND

/**
 * Counts one flow's bytes, for its observer and for the [link].
 *
 * @param crossesLink is false for a server on the relay's own host.
 */
internal abstract class FlowMeter(
    protected val link: LinkMeter,
    private val observer: FlowObserver?,
    val crossesLink: Boolean,
    downloads: Transfers,
    uploads: Transfers,
    now: Long,
) {
    val down = Direction(link.down.recent.takeIf { crossesLink }, downloads, now)
    val up = Direction(link.up.recent.takeIf { crossesLink }, uploads, now)
    private var bytesUp = 0L
    private var bytesDown = 0L
    private var reportedBytes = 0L
    private var reportedAt = now
    private var isSpeedOwed = false

    var lastAt = now
        private set

    /** Whether [link] has yet to be told that this flow is active. */
    var isResting = true

    /** Whether either side has closed since the last byte, so that no more is to be expected. */
    var hasEnded = false

    /** Whether bytes that the counts do not show are on the link now. */
    abstract fun hasUnseenDownload(now: Long): Boolean

    abstract fun hasUnseenUpload(now: Long): Boolean

    protected fun count(up: Int, down: Int, now: Long) {
        link.onTraffic(this, now)
        bytesUp += up
        bytesDown += down
        lastAt = now
    }

    fun counts(now: Long, isOver: Boolean = false): FlowCounts? {
        if (observer == null || bytesUp + bytesDown == 0L) return null
        val (upload, download) = up.transfers.speed(now, isOver) to down.transfers.speed(now, isOver)
        return FlowCounts(observer, bytesUp, bytesDown, upload, download, lastAt, isOver)
    }

    /** Reports progress. A trickle waits, since each report is a write to the device's store. */
    fun reportIfDue(now: Long) {
        val unreported = bytesUp + bytesDown - reportedBytes
        if (unreported < REPORT_BYTES && !isSpeedOwed && (unreported == 0L || now - reportedAt < REPORT_TIME)) return
        counts(now)?.let { it.observer.carried(it) }
        // A transfer that was too young for this report is in the next.
        isSpeedOwed = unreported >= Transfers.LARGE_BYTES
        reportedBytes += unreported
        reportedAt = now
    }

    fun close(now: Long) {
        link.remove(this)
        counts(now, isOver = true)?.let { it.observer.carried(it) }
    }

    private companion object {
        const val REPORT_BYTES = 64_000
        const val REPORT_TIME = 900 * SECOND
    }
}
