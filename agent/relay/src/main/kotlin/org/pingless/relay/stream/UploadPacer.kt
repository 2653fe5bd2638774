package org.pingless.relay.stream

import org.pingless.relay.kernel.TcpInfo
import org.pingless.relay.loop.MILLISECOND
import org.pingless.relay.loop.NEVER
import org.pingless.relay.loop.SECOND

/**
 * Decides when an app's bytes are acknowledged: as the server acknowledges them. The app's kernel then sees the real
 * path. It sizes its send buffer for that path, so the app cannot finish writing long before a slow uplink has
 * finished sending, and its timeouts run when the path is dead.
 *
 * A very fast upload to a very near server is the exception. Its bytes are acknowledged as they come, which takes fewer
 * system calls and looks much the same.
 */
internal class UploadPacer(private val socket: ServerSocket, private val segmentSize: Int, now: Long) {
    private val firstFlight = INITIAL_SEGMENTS * segmentSize

    /** Positions in the app's stream: up to where the server has acknowledged, and up to where the relay may. */
    var delivered = 0L
        private set

    private var confirmed = 0L

    /**
     * How much had come from the app at [markedAt]. [oldEnough] is the mark before, which is at least a round trip old.
     */
    private var marked = 0L
    private var markedAt = now
    private var oldEnough = 0L

    /** Bytes that the server has received beyond a lost packet. */
    private var beyondLoss = 0
    private var movedAt = now

    private var isFast = false
    private var burstBeganAt = now
    private var burstBeganWith = 0L

    /**
     * When a fast upload slows down, the app is megabytes ahead. It gets one byte for each two that are delivered,
     * until [delivered] reaches this place. With none, its writes would time out.
     */
    private var backlogEnd = 0L

    /** How far the app may be ahead of the server: a little more than the outside socket would send at once. */
    private var flight = firstFlight

    /** The part of [flight] that the app is to see as unacknowledged. */
    private var visibleFlight = flight
    private var roundTrip = 0L
    private var leastRoundTrip = Long.MAX_VALUE

    /** How many of the newest bytes from the app must not be acknowledged yet. */
    var unconfirmed = 0
        private set

    /** The widest window that the app may be given. */
    var window = flight
        private set

    var deadline = NEVER
        private set

    fun noteRoundTrip(microseconds: Int) {
        roundTrip = microseconds * 1000L
        leastRoundTrip = minOf(leastRoundTrip, roundTrip)
    }

    fun beforeWrite(now: Long) {
        if (isFast && now - burstBeganAt > BURST_TIME) {
            lookAtServer(now)
            isFast = now - burstBeganAt < 2 * BURST_TIME && delivered - burstBeganWith >= BURST_BYTES
            backlogEnd = delivered + 2 * (confirmed - delivered)
            beginBurst(now)
        }
        if (delivered == socket.written) movedAt = now
        // A kernel that cannot tell of the server's acknowledgements leaves only the fast way.
        if (!socket.reportAcknowledgements(!isFast)) isFast = true
    }

    /**
     * Works out [unconfirmed], [window] and [deadline]. [unwritten] bytes from the app still wait for room in the
     * socket.
     */
    fun update(unwritten: Int, isDownloadStuck: Boolean, now: Long) {
        val received = socket.written + unwritten
        if (!isFast && delivered < socket.written) followServer(received, now)
        val isUnpaced = isFast || socket.failure != 0
        if (isUnpaced) confirmed = received
        unconfirmed = (received - confirmed).toInt()
        val room = minOf(visibleFlight, flight - (confirmed - delivered).toInt())
        window = if (isUnpaced) Int.MAX_VALUE else maxOf(unconfirmed, room)
        val pause = maxOf(MILLISECOND, roundTrip / 4, (now - movedAt) / 2)
        deadline = when {
            isUnpaced || delivered == socket.written -> NEVER

            // The kernel drops its reports while a download that the app is not reading fills the socket.
            isDownloadStuck -> now + minOf(pause, SECOND)

            // It reports only when a whole write has been acknowledged. That is too seldom to keep a path full.
            unconfirmed > 0 && isBulk(received) -> now + pause

            else -> NEVER
        }
    }

    /** Whether more than a request is on its way. Ordinary traffic sets no timer. */
    private fun isBulk(received: Long) =
        received - delivered > minOf(flight, firstFlight) - SPARE_SEGMENTS * segmentSize

    private fun followServer(received: Long, now: Long) {
        val isBulk = isBulk(received)
        val arrivedBefore = delivered + beyondLoss
        if (now - burstBeganAt > BURST_TIME) beginBurst(now)
        lookAtServer(now)
        confirmed = maxOf(confirmed, delivered)
        isFast = leastRoundTrip < NEAR_ROUND_TRIP && delivered - burstBeganWith >= BURST_BYTES
        if (!isBulk && now - movedAt < LEAST_PROBE_TIME) return

        val path = socket.info()
        followPath(path)
        if (delivered + beyondLoss > arrivedBefore) {
            movedAt = now
            confirmAhead(received, now)
        } else if (confirmed < received && path.isBackingOff && path.hasAnsweredSince(movedAt, now)) {
            // A server that answers but takes nothing has shut its window. The app may wait for that for ever, but
            // only if its own window is shut too. With bytes unacknowledged, it would give up.
            confirmed = received
            movedAt = now
        }
    }

    /** Whether the server has sent an acknowledgement clearly later than [time]. */
    private fun TcpInfo.hasAnsweredSince(time: Long, now: Long) =
        now - silenceMs * MILLISECOND > time + LEAST_PROBE_TIME / 2

    /**
     * Fits [flight] and [visibleFlight] to the real path. The app's kernel meets no loss, so it sizes its buffer for
     * twice the widest window that it was ever given. What only stands in a long queue, or waits behind a lost packet,
     * is therefore kept out of that window.
     */
    private fun followPath(path: TcpInfo) {
        beyondLoss = path.packetsBeyondLoss * path.payloadSize
        noteRoundTrip(path.rttUs)
        val sending = path.congestionWindow * path.payloadSize + SPARE_SEGMENTS * segmentSize
        val unqueued = maxOf(SHORT_ROUND_TRIP, leastRoundTrip * 3 / 2)
        flight = sending + beyondLoss + maxOf(0, (backlogEnd - delivered) / 2).toInt()
        // The round trip is an average, which shows a queue only once the first flight has been through it.
        val visible = if (delivered < firstFlight) 0 else sending * unqueued / maxOf(roundTrip, unqueued)
        visibleFlight = maxOf(visible.toInt(), sending / 3, firstFlight)
    }

    /**
     * Acknowledges the part of the flight that the app is not to see. Nothing is acknowledged sooner than the path
     * could, or BBR in the app would slow down to fit a shorter path. The newest segment always waits for the server,
     * so that the app's timeouts can run.
     */
    private fun confirmAhead(received: Long, now: Long) {
        if (now - markedAt >= leastRoundTrip) {
            oldEnough = marked
            marked = received
            markedAt = now
        }
        confirmed = maxOf(confirmed, minOf(delivered + flight - visibleFlight, oldEnough, received - segmentSize))
    }

    private fun lookAtServer(now: Long) {
        // A FIN counts as a byte too.
        val outstanding = socket.unacknowledgedBytes() - if (socket.isWritingShut) 1 else 0
        val acknowledged = socket.written - maxOf(0, outstanding)
        if (acknowledged <= delivered) return
        delivered = acknowledged
        movedAt = now
    }

    private fun beginBurst(now: Long) {
        burstBeganAt = now
        burstBeganWith = delivered
    }

    private companion object {
        /** Linux's first flight. */
        const val INITIAL_SEGMENTS = 10
        const val SPARE_SEGMENTS = 2
        const val NEAR_ROUND_TRIP = 3 * MILLISECOND
        const val SHORT_ROUND_TRIP = 100 * MILLISECOND

        /** About 330 Mb/s. */
        const val BURST_BYTES = 4 * 1024 * 1024
        const val BURST_TIME = 100 * MILLISECOND

        /** Linux waits at least this long before it probes a zero window. */
        const val LEAST_PROBE_TIME = 200 * MILLISECOND
    }
}
