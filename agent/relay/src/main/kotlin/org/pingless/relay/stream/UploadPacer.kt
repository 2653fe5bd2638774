package org.pingless.relay.stream

import org.pingless.relay.loop.MILLISECOND
import org.pingless.relay.loop.NEVER
import org.pingless.relay.loop.SECOND

/**
 * Decides when an app's bytes are acknowledged: once the server has acknowledged them. The app's kernel then sees the
 * real path. It sizes its send buffer for that path, so the app cannot finish writing long before a slow uplink has
 * finished sending, and its timeouts run when the path is dead.
 *
 * A fast upload is the exception. It empties any buffer within a second, so its bytes are acknowledged as they come,
 * which takes fewer system calls.
 */
internal class UploadPacer(private val socket: ServerSocket, private val segmentSize: Int, now: Long) {
    /** Places in the app's stream: what the server has acknowledged, and what the app may be told. */
    private var delivered = 0L
    private var confirmed = 0L
    private var movedAt = now

    private var isFast = false
    private var spurtBeganAt = now
    private var spurtBeganWith = 0L

    /** How far the app may be ahead of the server: a little more than the outside socket would send at once. */
    private var flight = (INITIAL_SEGMENTS + SPARE_SEGMENTS) * segmentSize
    private var roundTrip = 0L

    /** How many of the newest bytes from the app must not be acknowledged yet. */
    var unconfirmed = 0
        private set

    /** The widest window that the app may be given. */
    var window = flight
        private set

    var deadline = NEVER
        private set

    fun beforeWrite(now: Long) {
        if (isFast && now - spurtBeganAt > SPURT_TIME) {
            lookAtServer(now)
            val isStillFast = (delivered - spurtBeganWith) * SPURT_TIME / (now - spurtBeganAt) >= SPURT_BYTES
            // Behind a backlog of megabytes the app would wait too long for its next acknowledgement.
            val isDraining = delivered < socket.written && now - movedAt < SECOND
            isFast = isStillFast || isDraining
            beginSpurt(now)
        }
        if (!isFast) {
            if (delivered == socket.written) movedAt = now
            // A kernel that cannot tell of the server's acknowledgements leaves only the fast way.
            isFast = !socket.reportAcknowledgements(true)
        } else {
            socket.reportAcknowledgements(false)
        }
    }

    /** [unwritten] bytes from the app are still waiting for room in the socket. */
    fun update(unwritten: Int, now: Long) {
        val received = socket.written + unwritten
        if (!isFast && delivered < socket.written) followServer(received, now)
        if (isFast || socket.failure != 0) {
            confirmed = received
            unconfirmed = 0
            window = Int.MAX_VALUE
            deadline = NEVER
            return
        }
        unconfirmed = (received - confirmed).toInt()
        window = maxOf(unconfirmed, flight - (confirmed - delivered).toInt())
        // The kernel tells only when a whole write has been acknowledged. That is too seldom to keep a path full.
        val pause = maxOf(MILLISECOND, roundTrip / 4, (now - movedAt) / 2)
        deadline = if (unconfirmed >= BULK_SEGMENTS * segmentSize) now + pause else NEVER
    }

    private fun followServer(received: Long, now: Long) {
        val isBulk = received - delivered >= BULK_SEGMENTS * segmentSize
        if (now - spurtBeganAt > SPURT_TIME) beginSpurt(now)
        lookAtServer(now)
        confirmed = maxOf(confirmed, delivered)
        isFast = delivered - spurtBeganWith >= SPURT_BYTES
        val stall = now - movedAt
        if (!isBulk && stall < LEAST_PROBE_TIME) return
        val path = socket.info()
        flight = path.congestionWindow * path.payloadSize + SPARE_SEGMENTS * segmentSize
        roundTrip = path.rttUs * 1000L
        // A server that answers but takes nothing has shut its window. The app may wait for that for ever, but only
        // if its own window is shut too. With bytes unacknowledged, it would give up.
        if (path.isBackingOff && path.silenceMs * MILLISECOND < stall - LEAST_PROBE_TIME / 2) {
            confirmed = received
            movedAt = now
        }
    }

    private fun lookAtServer(now: Long) {
        // A FIN counts as a byte too.
        val outstanding = socket.unacknowledgedBytes() - if (socket.isWritingShut) 1 else 0
        val acknowledged = socket.written - maxOf(0, outstanding)
        if (acknowledged > delivered) movedAt = now
        delivered = acknowledged
    }

    private fun beginSpurt(now: Long) {
        spurtBeganAt = now
        spurtBeganWith = delivered
    }

    private companion object {
        const val INITIAL_SEGMENTS = 10
        const val SPARE_SEGMENTS = 2

        /** More than a request has, so that ordinary traffic sets no timer. */
        const val BULK_SEGMENTS = 8

        /** About 40 Mb/s, at which the largest send buffer of a default Linux lasts under a second. */
        const val SPURT_BYTES = 512 * 1024
        const val SPURT_TIME = 100 * MILLISECOND

        /** Linux waits at least this long before it asks after a shut window. */
        const val LEAST_PROBE_TIME = 200 * MILLISECOND
    }
}
