package org.pingless.relay.traffic

import org.pingless.relay.api.FlowObserver
import org.pingless.relay.loop.MILLISECOND
import org.pingless.relay.loop.SECOND

/** What the kernel knows of a TCP connection's path. Each answer costs a system call. */
internal interface PathView {
    /** How long ago any segment came from the server, even one that is out of order. */
    fun quietMs(): Int

    /** The receiver's estimate of the round trip, or 0 without TCP timestamps, where it is worthless. */
    fun receiverRttUs(): Int

    /** The sender's estimate, which stands still unless data is being sent. */
    fun senderRttUs(): Int

    fun unacknowledgedBytes(): Int
}

/**
 * Counts a TCP connection. An upload counts as the server acknowledges it, since a socket takes bytes long before the
 * link does.
 */
internal class StreamMeter(
    link: LinkMeter,
    observer: FlowObserver?,
    crossesLink: Boolean,
    private val path: PathView,
    handshakeRttUs: Int,
    now: Long,
) : FlowMeter(
    link,
    observer,
    crossesLink,
    downloads = Transfers(maxOf(LEAST_TURNAROUND, handshakeRttUs * 750L), LONGEST_STALL, now),
    uploads = Transfers(turnaround = 0, LONGEST_STALL, now),
    now,
) {
    private var outstanding = 0L
    private var delivered = 0L
    private var downloadSampledAt = now
    private var uploadSampledAt = now

    /** The longest silence since the download's round trip was last sampled. */
    private var longestGap = 0L

    fun received(length: Int, now: Long) {
        count(up = 0, down = length, now)
        hasEnded = false
        longestGap = maxOf(longestGap, now - down.transfers.lastAt)
        down.add(length, now)
        if (now - downloadSampledAt >= SAMPLE_TIME) sampleDownload(now)
    }

    /** Notes whether bytes from the server are left in the socket, because the app has no room for them. */
    fun afterReading(isAppFull: Boolean, now: Long) =
        with(down.transfers) { if (isAppFull) hold(now) else release(now) }

    fun wrote(length: Int, now: Long) {
        // With nothing on its way, it was the app that paused, or waited for the server's answer.
        with(up.transfers) {
            if (outstanding == 0L && (now - lastAt >= Transfers.LEAST_PAUSE || down.transfers.lastAt - lastAt >= 0)) {
                end()
            }
        }
        count(up = length, down = 0, now)
        outstanding += length
        down.transfers.onRequest(now)
    }

    /** Notes that the server has acknowledged [total] bytes so far. */
    fun delivered(total: Long, now: Long) {
        val progress = (total - delivered).toInt()
        if (progress <= 0) return
        count(up = 0, down = 0, now)
        delivered = total
        outstanding -= progress
        // A server may sit on its last acknowledgement for 40 ms, which is much of a quick upload.
        val isTail = outstanding == 0L && progress < BULK_BYTES && up.transfers.bytes > Transfers.LARGE_BYTES / 2
        if (isTail) up.transfers.stopClock()
        up.add(progress, now)
        if (now - uploadSampledAt >= SAMPLE_TIME) sampleUpload(now)
    }

    /** The kernel takes a sender's pause for part of the round trip, so a sample needs an unbroken stream. */
    private fun sampleDownload(now: Long) {
        val transfers = down.transfers
        if (transfers.bytes >= BULK_BYTES && transfers.roundTrips.wantsMore && !transfers.isAppSlow(now)) {
            val rttUs = path.receiverRttUs()
            if (rttUs > 0 && longestGap < maxOf(HARMLESS_GAP, rttUs * 1000L / 10)) transfers.roundTrips.add(rttUs)
        }
        downloadSampledAt = now
        longestGap = 0
    }

    /** With little on its way, the server delays its acknowledgements. */
    private fun sampleUpload(now: Long) = with(up.transfers) {
        if (bytes >= BULK_BYTES && outstanding >= STREAMING_BYTES && roundTrips.wantsMore) {
            roundTrips.add(path.senderRttUs())
        }
        uploadSampledAt = now
    }

    /** After a lost packet the socket has nothing to read for a round trip or two, while the link is at its fullest. */
    override fun hasUnseenDownload(now: Long): Boolean = with(down.transfers) {
        val silence = now - lastAt
        if (hasEnded || bytes < BULK_BYTES || isAsked || silence <= down.patience) return false
        path.quietMs() * MILLISECOND < minOf(down.patience, silence - Transfers.LEAST_PAUSE)
    }

    /** A very fast upload's acknowledgements are seldom looked at, so the socket is asked. */
    override fun hasUnseenUpload(now: Long) = outstanding >= BULK_BYTES && path.unacknowledgedBytes() >= BULK_BYTES

    /** What a connection has in a queue when it is cut off still crosses the link, but is no longer seen. */
    fun beforeSocketCloses(now: Long) {
        if (!crossesLink || now - lastAt > LONGEST_STALL) return
        val isDownloading = !hasEnded && down.isFlowing(now) && down.sustainedRate(now) >= FILLING_RATE
        if (isDownloading || hasUnseenDownload(now)) link.down.drainsFor(queueTime(path.receiverRttUs()), now)
        if (hasUnseenUpload(now)) link.up.drainsFor(queueTime(path.senderRttUs()), now)
    }

    private fun queueTime(rttUs: Int) = if (rttUs > 0) minOf(rttUs * 1000L, 2 * LONGEST_QUEUE) else LONGEST_QUEUE

    private companion object {
        /** A quarter of a second at 1 Mb/s. */
        const val BULK_BYTES = 32_000
        const val STREAMING_BYTES = 6_000
        const val LEAST_TURNAROUND = 5 * MILLISECOND
        const val SAMPLE_TIME = 100 * MILLISECOND
        const val HARMLESS_GAP = 10 * MILLISECOND
    }
}
