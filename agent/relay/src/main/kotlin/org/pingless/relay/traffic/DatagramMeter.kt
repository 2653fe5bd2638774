package org.pingless.relay.traffic

import org.pingless.relay.api.FlowObserver
import org.pingless.relay.loop.MILLISECOND
import org.pingless.relay.loop.SECOND

/** Counts the datagrams between one UDP port and one peer. Short ones, such as QUIC's acknowledgements, are no load. */
internal class DatagramMeter(link: LinkMeter, observer: FlowObserver?, now: Long) :
    FlowMeter(link, observer, crossesLink = true, transfers(now), transfers(now), now) {
    fun sent(length: Int, now: Long) {
        count(up = length, down = 0, now)
        if (length >= LEAST_DATA) carry(up, down, length, now)
    }

    fun received(length: Int, now: Long) {
        count(up = 0, down = length, now)
        if (length >= LEAST_DATA) carry(down, up, length, now)
    }

    private fun carry(along: Direction, against: Direction, length: Int, now: Long) {
        along.add(length, now)
        against.transfers.onRequest(now)
    }

    override fun hasUnseenDownload(now: Long) = false

    /** A datagram is counted as it enters the link's queue, and nothing says when it has left. */
    override fun hasUnseenUpload(now: Long) =
        with(up.transfers) { now - lastAt < LONGEST_QUEUE && up.inSecondUntil(lastAt) >= FILLING_RATE }

    private companion object {
        const val LEAST_DATA = 100

        /** No datagram waits for a lost one, so a long silence is the sender's own. */
        fun transfers(now: Long) = Transfers(turnaround = 5 * MILLISECOND, longestStall = SECOND, now)
    }
}
