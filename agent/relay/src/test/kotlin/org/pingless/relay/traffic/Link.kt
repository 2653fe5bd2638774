package org.pingless.relay.traffic

import org.pingless.relay.api.FlowCounts
import org.pingless.relay.api.FlowObserver
import org.pingless.relay.loop.MILLISECOND

internal const val PACKET = 1448

/** A link's meters, with a clock that the test moves and a kernel whose answers it sets. */
internal class Link :
    PathView,
    FlowObserver {
    /** [System.nanoTime] may be negative. */
    var now = -1_234 * MILLISECOND
    val meter = LinkMeter(now)
    val reports = ArrayList<FlowCounts>()
    var quietMs = 10_000
    var rttUs = 0
    var unacknowledged = 0

    override fun quietMs() = quietMs

    override fun receiverRttUs() = rttUs

    override fun senderRttUs() = rttUs

    override fun unacknowledgedBytes() = unacknowledged

    override fun carried(counts: FlowCounts) {
        reports.add(counts)
    }

    val download get() = meter.load(now).download
    val upload get() = meter.load(now).upload

    fun pass(ms: Number) {
        now += (ms.toDouble() * MILLISECOND).toLong()
    }

    /** A connection over 40 ms that has just sent its request. */
    fun stream(crossesLink: Boolean = true) =
        StreamMeter(meter, this, crossesLink, this, 40_000, now).apply { wrote(100, now) }

    fun datagrams() = DatagramMeter(meter, this, now)

    /** Calls [each] for every [lump] of bytes that a link of [megabits] delivers in [ms]. */
    fun at(megabits: Double, ms: Int, lump: Int = PACKET, each: (Int) -> Unit) =
        repeat((megabits * 125 * ms / lump).toInt()) {
            pass(lump / megabits / 125)
            each(lump)
        }

    fun StreamMeter.receive(megabits: Double, ms: Int, lump: Int = PACKET) = at(megabits, ms, lump) {
        received(it, now)
    }

    fun StreamMeter.end(): FlowCounts {
        beforeSocketCloses(now)
        close(now)
        return reports.last()
    }
}

internal fun onLink(script: Link.() -> Unit) = Link().script()
