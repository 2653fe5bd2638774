package org.pingless.lab

import java.net.InetAddress
import java.nio.ByteBuffer
import java.util.PriorityQueue
import kotlin.concurrent.thread

/** Carries packets between the two TUNs, each direction on a thread of its own and in half the path's time. */
internal fun startDelayLines(topology: Topology, deviceSide: Tun, serverSide: Tun) {
    val paths = PathTable(topology)
    val unreachable = Unreachable(topology.internet)
    val seenFlows = HashSet<ByteBuffer>()

    val outward = DelayLine(deviceSide)
    val outwardScatter = Scatter(topology.scattered)
    outward.start("outward") { packet ->
        val path = paths.find(packet, packet.destinationOffset)
        when (path?.behaviour) {
            Behaviour.DELAYED -> outward.send(serverSide, path.rttNanos / 2)

            Behaviour.DROP_FIRST -> {
                val first = packet.openingFlow()?.let(seenFlows::add) ?: false
                if (!first) outward.send(serverSide, path.rttNanos / 2)
            }

            Behaviour.HOST_UNREACHABLE, Behaviour.NET_UNREACHABLE -> {
                unreachable.answer(packet, wholeNetwork = path.behaviour == Behaviour.NET_UNREACHABLE)
                outward.send(deviceSide, path.rttNanos)
            }

            null -> outwardScatter.delayNanos(packet, packet.destinationOffset)?.let { outward.send(serverSide, it) }

            else -> Unit
        }
    }

    val homeward = DelayLine(serverSide)
    val homewardScatter = Scatter(topology.scattered)
    homeward.start("homeward") { packet ->
        val path = paths.find(packet, packet.sourceOffset)
        if (path == null) homewardScatter.delayNanos(packet, packet.sourceOffset)?.let { homeward.send(deviceSide, it) }
        if (path != null && path.behaviour != Behaviour.BLACK_HOLE) homeward.send(deviceSide, path.rttNanos / 2)
    }
}

private val NetworkPath.rttNanos get() = rttMs * 1_000_000L

private class PathTable(topology: Topology) {
    private val entries = topology.paths
        .flatMap { path -> path.addresses.map { InetAddress.getByName(it).address to path } }
        .toTypedArray()

    fun find(packet: Packet, addressOffset: Int) = entries.find { packet.hasAddress(addressOffset, it.first) }?.second
}

/**
 * Holds the packets read from [source] until they are due. Buffers are reused, since a garbage collection would
 * show as delay. With 100 MB in flight, further packets are lost.
 */
private class DelayLine(private val source: Tun) {
    private class Slot : Comparable<Slot> {
        val packet = Packet()
        lateinit var destination: Tun
        var due = 0L

        override fun compareTo(other: Slot) = due.compareTo(other.due)
    }

    private val inFlight = PriorityQueue<Slot>()
    private val free = ArrayDeque<Slot>()
    private var current = Slot()
    private var arrival = 0L

    /** [route] sees each packet and may [send] it; otherwise the packet is lost. */
    fun start(name: String, route: (Packet) -> Unit) = thread(name = name, isDaemon = true) {
        wakePunctually()
        while (true) {
            deliverDue()
            if (source.read(current.packet)) {
                // Strictly rising, so that packets of one path keep their order.
                arrival = maxOf(System.nanoTime(), arrival + 1)
                route(current.packet)
            } else {
                sleep()
            }
        }
    }

    fun send(destination: Tun, delayNanos: Long) {
        if (inFlight.size == MAX_IN_FLIGHT) return
        current.destination = destination
        current.due = arrival + delayNanos
        inFlight.add(current)
        current = free.removeLastOrNull() ?: Slot()
    }

    private fun deliverDue() {
        val now = System.nanoTime()
        while (inFlight.isNotEmpty() && inFlight.peek().due <= now) {
            val slot = inFlight.poll()
            slot.destination.write(slot.packet)
            free.addLast(slot)
        }
    }

    private fun sleep() {
        val next = inFlight.peek() ?: return source.awaitPacket()
        val remaining = next.due - System.nanoTime()
        // A long sleep ends late, by the kernel's 0.1% and the processor's wake-up. A short last one makes up for it.
        val nanos = if (remaining > 2 * LAST_SLEEP_NANOS) remaining - LAST_SLEEP_NANOS else remaining
        if (nanos > 0) source.awaitPacket(minOf(nanos, LONGEST_SLEEP_NANOS))
    }

    private companion object {
        const val MAX_IN_FLIGHT = 65_536
        const val LAST_SLEEP_NANOS = 250_000L
        const val LONGEST_SLEEP_NANOS = 100_000_000L
    }
}
