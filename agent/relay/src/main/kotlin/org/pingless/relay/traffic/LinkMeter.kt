package org.pingless.relay.traffic

import org.pingless.relay.api.Busyness
import org.pingless.relay.api.LinkLoad
import org.pingless.relay.loop.SECOND

/** How long a link's queue is taken to be where nothing tells. */
internal const val LONGEST_QUEUE = SECOND

/** How long a TCP transfer may be silent while it recovers from a loss. */
internal const val LONGEST_STALL = 5 * SECOND

/**
 * Judges from all flows' byte counts how busy the link is. It sets no timer, and does its work only when it is asked.
 *
 * The link's speed is unknown and may change at any moment, so no rate can stand for "full". The traffic's shape tells
 * instead. On a link with room to spare, a page's objects come in short and uneven bursts. A full link draws each of
 * them out, and evens their sum.
 */
internal class LinkMeter(now: Long) {
    /** One direction of the link. */
    class Lane(now: Long, val of: (FlowMeter) -> Direction, val hasUnseen: (FlowMeter, Long) -> Boolean) {
        val recent = RecentBytes(now)
        var drainedAt = now

        fun drainsFor(time: Long, now: Long) {
            drainedAt = now + maxOf(time, drainedAt - now)
        }
    }

    val down: Lane = Lane(now, FlowMeter::down, FlowMeter::hasUnseenDownload)
    val up: Lane = Lane(now, FlowMeter::up, FlowMeter::hasUnseenUpload)
    private val open = HashSet<FlowMeter>()

    /** Those of [open] that have carried something within [LONGEST_STALL]. */
    private val active = LinkedHashSet<FlowMeter>()
    private var reportedAt = now
    private var verdict = LinkLoad(Busyness.IDLE, Busyness.IDLE)
    private var verdictExpiresAt = now

    val openFlows get() = open.size

    fun onTraffic(flow: FlowMeter, now: Long) {
        if (now - reportedAt >= REPORT_INTERVAL) report(now)
        if (!flow.isResting) return
        flow.isResting = false
        open.add(flow)
        if (flow.crossesLink) active.add(flow)
    }

    fun remove(flow: FlowMeter) {
        open.remove(flow)
        active.remove(flow)
    }

    fun flows(now: Long) = open.mapNotNull { it.counts(now) }

    /** Forgets the last network's queues. */
    fun onNewNetwork(now: Long) {
        for (lane in listOf(down, up)) {
            lane.recent.clear()
            lane.drainedAt = now
        }
        rest { true }
        verdictExpiresAt = now
    }

    fun load(now: Long): LinkLoad {
        if (now - verdictExpiresAt < 0) return verdict
        rest { now - it.lastAt > LONGEST_STALL }
        verdict = LinkLoad(judge(down, now), judge(up, now))
        verdictExpiresAt = now + active.size * VERDICT_TIME_PER_FLOW
        return verdict
    }

    private fun judge(lane: Lane, now: Long): Busyness {
        if (now - lane.drainedAt < 0) return Busyness.HEAVY
        var lastSecond = 0L
        var sustained = 0L
        var isFlowing = false
        for (flow in active) {
            if (lane.hasUnseen(flow, now)) return Busyness.HEAVY
            // A flow that has ended has nothing in any queue.
            if (flow.hasEnded) continue
            val direction = lane.of(flow)
            lastSecond += direction.inSecondUntil(now)
            if (!direction.isFlowing(now)) continue
            isFlowing = true
            sustained += direction.sustainedRate(now)
        }
        return when {
            sustained >= FILLING_RATE || (isFlowing && lane.recent.isLevel(now)) -> Busyness.HEAVY
            lastSecond >= LIGHT_RATE -> Busyness.LIGHT
            else -> Busyness.IDLE
        }
    }

    /** Whether the last whole slots were all busy, and within a factor of two of each other. */
    private fun RecentBytes.isLevel(now: Long): Boolean {
        val slots = IntArray(LEVEL_SLOTS) { inSlot(now, it + 1) }
        return slots.min() >= FILLING_RATE / RecentBytes.SLOTS_A_SECOND && slots.max() / 2 <= slots.min()
    }

    private inline fun rest(crossinline isChosen: (FlowMeter) -> Boolean) =
        active.removeAll { flow -> isChosen(flow).also { flow.isResting = it } }

    private fun report(now: Long) {
        reportedAt = now
        for (flow in open) flow.reportIfDue(now)
    }

    private companion object {
        /** In bytes a second. A look-up and a handshake stay below it. */
        const val LIGHT_RATE = 8_000
        const val LEVEL_SLOTS = 4
        const val REPORT_INTERVAL = 10 * SECOND

        /** In nanoseconds. With thousands of flows, this keeps judging to a hundredth of the relay's time. */
        const val VERDICT_TIME_PER_FLOW = 20_000L
    }
}
