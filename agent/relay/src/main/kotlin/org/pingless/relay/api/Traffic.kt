package org.pingless.relay.api

import java.util.concurrent.CompletableFuture

/** Lets an observer read the relay's byte counts. */
interface TrafficGauge {
    /** How busy the link is now. Call it only on the relay's thread. */
    fun load(): LinkLoad

    /** Every open flow that has carried anything. Any thread may call. */
    fun flows(): CompletableFuture<List<FlowCounts>>
}

enum class Busyness {
    IDLE,
    LIGHT,

    /** The relay's own traffic may have filled the link. */
    HEAVY,
}

data class LinkLoad(val download: Busyness, val upload: Busyness)

/** Hears what one flow carries: a TCP connection, or the datagrams between one UDP port and one peer. */
interface FlowObserver {
    /**
     * Called at the flow's end if it carried anything, and before that while it makes progress. No timer is set for
     * it, so the last bytes of a flow that stays open are reported only when the relay next has traffic.
     */
    fun carried(counts: FlowCounts) {}
}

/** A flow's totals since it began. [lastNanos] is when it last carried a byte. */
data class FlowCounts(
    val observer: FlowObserver,
    val bytesUp: Long,
    val bytesDown: Long,
    val upload: Speed?,
    val download: Speed?,
    val lastNanos: Long,
    val isOver: Boolean,
)

/**
 * The goodput of a flow's large transfers in one direction, in kilobits a second. [rttUs] is the kernel's round trip
 * during the first of them, if that can be trusted.
 */
data class Speed(val kbps: Int, val rttUs: Int? = null)
