package org.pingless.relay.api

import java.net.InetSocketAddress
import java.nio.ByteBuffer

/**
 * Is told what passes through the relay. Every call is made on the relay's one thread while all traffic waits, so it
 * must only queue the event for another thread. Times are nanoseconds of [System.nanoTime].
 */
interface RelayObserver {
    /** Called once, before all else. */
    fun started(gauge: TrafficGauge) {}

    /** An app has sent a SYN. It is reported once, however often it is repeated. */
    fun connecting(path: FlowPath, nanos: Long): ConnectionObserver? = null

    /** A UDP port has its first datagram to or from a peer. A server of zeros stands for its peers beyond a limit. */
    fun exchanging(path: FlowPath, nanos: Long): FlowObserver? = null

    /** Asks which app owns a socket. It is called after the packet in question has been reported. */
    fun findOwner(query: OwnerQuery) = query.answer(null)

    /** The relay itself has turned a new flow away. The observer hears nothing else of that flow. */
    fun refused() {}

    /**
     * Asks the observer not to wake its own thread until [wakeUp], since that would delay the packet being answered.
     */
    fun deferWakeUp() {}

    /** Whether events have been queued since [deferWakeUp]. */
    fun needsWakeUp() = false

    /** Lets the observer wake its thread: the relay is idle, or has kept the events waiting for a millisecond. */
    fun wakeUp() {}

    /** Called before each turn's packets from apps are handled. It must not allocate. */
    fun trafficFromApps() {}

    /** Called before whatever a server sent is handled. It must not allocate. */
    fun trafficFromNetwork() {}

    /**
     * Whether to report this datagram, of which [memory] holds [length] bytes at [offset]. [flow] is a hash of the
     * two ends, the same in both directions, and [port] is the server's. It must not allocate.
     */
    fun wantsDatagram(fromApp: Boolean, flow: Int, port: Int, memory: ByteBuffer, offset: Int, length: Int) = false

    /** An app's datagram has gone out. [nanos] is from just before it was passed to the kernel. */
    fun datagramSent(path: FlowPath, payload: ByteArray, nanos: Long) {}

    /** A server's datagram has arrived. [nanos] is the kernel's timestamp. */
    fun datagramReceived(path: FlowPath, payload: ByteArray, nanos: Long) {}

    /** A datagram did not arrive. [quoted] is as much of its beginning as the error gave back, perhaps nothing. */
    fun datagramFailed(path: FlowPath, quoted: ByteArray, result: PathResult, nanos: Long) {}
}

/** Hears about one TCP connection: [settled] exactly once, then perhaps [streamed], then [closed]. */
interface ConnectionObserver : FlowObserver {
    fun settled(handshake: Handshake)

    /** The most bytes that the next [streamed] may carry. Once it is 0, the relay stops asking. */
    fun wantedBytes(): Int = 0

    /** The next bytes of one direction. [nanos] is from just before their sending, or the kernel's timestamp. */
    fun streamed(fromApp: Boolean, bytes: ByteArray, nanos: Long) {}

    fun closed(nanos: Long) {}
}

/**
 * The ends of a flow. [destination] is what the app's socket asked for. [server] differs from it only for a resolver's
 * alias.
 */
data class FlowPath(val app: InetSocketAddress, val destination: InetSocketAddress, val server: InetSocketAddress)

/** What the network said to a first packet. */
enum class PathResult {
    CONNECTED,
    REFUSED,

    /** A router reported that the server cannot be reached. */
    UNREACHABLE,

    /** The device has no route to the server, so nothing was sent. */
    NO_ROUTE,
    UNANSWERED,
}

/** How a TCP connection attempt ended. */
data class Handshake(
    val result: PathResult,
    /** Whether the app had stopped waiting before the result came. */
    val abandoned: Boolean,
    /** The kernel's own sample of the SYN's round trip, or 0 if it has none. */
    val kernelRttUs: Int,
    /** From the SYN to the result by the relay's clock, or null if it is not known when the SYN left. */
    val elapsedNanos: Long?,
    /** From the app's first SYN until the result came or, if [abandoned], until its last SYN. */
    val waitNanos: Long,
    val retransmitted: Boolean,
)
