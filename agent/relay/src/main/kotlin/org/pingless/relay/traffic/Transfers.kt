package org.pingless.relay.traffic

import org.pingless.relay.api.Speed
import org.pingless.relay.loop.MILLISECOND
import org.pingless.relay.loop.SECOND

/**
 * Divides one direction of a flow into transfers, and times the large ones. A transfer runs from its first byte to its
 * last. A silence within it counts, since a lost packet causes one, unless it follows a request.
 *
 * @param turnaround is the least time that an answer takes to follow its request.
 * @param longestStall is the silence that ends a transfer even without a request.
 */
internal class Transfers(private val turnaround: Long, private val longestStall: Long, now: Long) {
    /** The size of the current transfer. It is 0 between two. */
    var bytes = 0L
        private set

    var beganAt = now
        private set

    var lastAt = now
        private set

    private var askedAt = now - 1

    /** The part of the current transfer that counts. Bytes that start the clock took no known time, so they do not. */
    private var timedBytes = 0L
    private var timedNanos = 0L
    private var clockStartedAt = now
    private var isClockStopped = false
    private var longestGap = 0L

    /** Since when bytes have been waiting for the app, and what was timed until then. */
    private var isHeld = false
    private var heldAt = now
    private var bytesAtHold = 0L
    private var nanosAtHold = 0L

    /** The large transfers that have ended, together. */
    private var earlierBytes = 0L
    private var earlierNanos = 0L

    val roundTrips = RoundTripSamples()

    /** Whether the other side has spoken since the last byte, so that a silence now is the wait for an answer. */
    val isAsked get() = askedAt - lastAt >= 0

    fun onRequest(now: Long) {
        askedAt = now
    }

    /** Keeps the next bytes, and the wait for them, from being timed. */
    fun stopClock() {
        isClockStopped = true
    }

    fun add(count: Int, now: Long) {
        val gap = now - lastAt
        if (bytes > 0 && !isHeld && endsWith(gap)) end()
        if (bytes < PREAMBLE_BYTES) beganAt = now
        if (bytes < PREAMBLE_BYTES || isClockStopped) {
            clockStartedAt = now
            isClockStopped = false
        } else if (now != clockStartedAt) {
            timedBytes += count
            timedNanos += gap
            if (gap > longestGap && !isHeld) longestGap = gap
        }
        bytes += count
        lastAt = now
    }

    /** A handshake ends at any request. Within a long answer, an app also speaks just to widen its window. */
    private fun endsWith(gap: Long) =
        gap > longestStall || (isAsked && gap >= turnaround && (bytes < HANDSHAKE_BYTES || gap >= LEAST_PAUSE))

    /** Notes that bytes are waiting in the socket, because the app has no room for them. */
    fun hold(now: Long) {
        if (isHeld) return
        isHeld = true
        heldAt = now
        bytesAtHold = timedBytes
        nanosAtHold = timedNanos
    }

    /**
     * Notes that the socket is empty again. If the app kept bytes waiting, neither that time counts nor those bytes,
     * which came faster than the network brought them. Nor does the wait for the sender to start again.
     */
    fun release(now: Long) {
        if (!isHeld) return
        if (isAppSlow(now)) {
            timedBytes = bytesAtHold
            timedNanos = nanosAtHold
            stopClock()
        }
        isHeld = false
    }

    /** All that arrived behind a lost packet comes at once, and even a quick app takes a while over it. */
    fun isAppSlow(now: Long) = isHeld && now - heldAt > maxOf(LEAST_PAUSE, longestGap)

    fun end() {
        if (isLarge(timedBytes)) {
            earlierBytes += timedBytes
            earlierNanos += timedNanos
            roundTrips.close()
        }
        roundTrips.restart()
        bytes = 0
        timedBytes = 0
        timedNanos = 0
        longestGap = 0
    }

    /** The speed of the large transfers so far. One that has only just begun is still speeding up, and is left out. */
    fun speed(now: Long, isOver: Boolean): Speed? {
        val (bytes, nanos) = if (isAppSlow(now)) bytesAtHold to nanosAtHold else timedBytes to timedNanos
        val counts = isLarge(bytes) && (isOver || now - beganAt >= SETTLING_TIME)
        val allBytes = earlierBytes + if (counts) bytes else 0
        val allNanos = earlierNanos + if (counts) nanos else 0
        if (allNanos == 0L) return null
        return Speed(maxOf(1, (allBytes * 8e6 / allNanos).toInt()), roundTrips.medianUs())
    }

    private fun isLarge(timedBytes: Long) = bytes >= LARGE_BYTES && timedBytes >= LARGE_BYTES / 2

    companion object {
        /** A megabyte, less what may have been taken for part of the handshake. */
        const val LARGE_BYTES = 950_000
        const val LEAST_PAUSE = 50 * MILLISECOND

        /** Session tickets and headers come at once, even if the server then thinks for a while. */
        private const val PREAMBLE_BYTES = 2_500
        private const val HANDSHAKE_BYTES = 32_000
        private const val SETTLING_TIME = 5 * SECOND
    }
}
