package org.pingless.relay.datagram

import org.pingless.relay.buffer.copyOut
import org.pingless.relay.flow.FEW_FLOWS
import org.pingless.relay.flow.IcmpError
import org.pingless.relay.flow.RelayContext
import org.pingless.relay.kernel.Errno
import org.pingless.relay.kernel.Inbox
import org.pingless.relay.loop.SECOND
import org.pingless.relay.wire.Echo
import org.pingless.relay.wire.IpPacket
import org.pingless.relay.wire.Protocol
import org.pingless.relay.wire.u16
import org.pingless.relay.wire.u8

/**
 * One outside socket for each of the apps' UDP ports and ping identifiers, whatever the destination (RFC 4787's
 * endpoint-independent mapping). Idle ones are closed when a new one is needed, never by a timer. UDP does not say when
 * an app closes its socket, so at the limit the app with the most flows loses some.
 */
internal class DatagramFlows(private val context: RelayContext) {
    private data class Key(var protocol: Int, var port: Int)

    private val flows = HashMap<Key, DatagramFlow>()
    private val lookUpKey = Key(0, 0)
    private val inbox = Inbox(context.kernel.memory)
    private var sweptAt = context.loop.now - SECOND

    val multicastDns = MulticastDns(context, inbox, askResolver = ::forward)

    val count get() = flows.size

    private val isFull get() = count >= context.settings.maxDatagramFlows

    fun onUdp(packet: IpPacket) {
        if (!packet.parseUdp()) {
            context.malformedPackets++
            return
        }
        val offset = packet.offset + IpPacket.UDP_HEADER
        val length = packet.length - IpPacket.UDP_HEADER
        if (context.leadsNowhere(packet.destination) || isRefused(packet, offset, length)) {
            val closed = IcmpError.causing(Errno.ECONNREFUSED, packet.isIpv6)
            context.tun.rejectDatagram(closed, packet.destination, packet.source, packet.destination, offset, length)
        } else if (!multicastDns.take(packet, offset, length)) {
            forward(packet, offset, length)
        }
    }

    private fun isRefused(packet: IpPacket, offset: Int, length: Int) = context.settings.flowTaker
        ?.admits(context.path(packet.source, packet.destination), context.memory.copyOut(offset, length)) == false

    fun onIcmp(packet: IpPacket) {
        if (packet.length < Echo.HEADER || !packet.hasValidChecksum()) {
            context.malformedPackets++
        } else if (context.memory.u8(packet.offset) != Echo.request(packet.isIpv6)) {
            context.unsupportedPackets++
        } else {
            packet.source.port = context.memory.u16(packet.offset + 4)
            forward(packet, packet.offset, packet.length)
        }
    }

    private fun forward(packet: IpPacket, offset: Int, length: Int) {
        lookUpKey.protocol = packet.protocol
        lookUpKey.port = packet.source.port
        val flow = flows[lookUpKey] ?: open(packet)
        if (flow != null) return flow.send(packet, offset, length)
        val error = IcmpError.prohibited(packet.isIpv6)
        if (packet.protocol == Protocol.UDP) {
            context.tun.rejectDatagram(error, packet.destination, packet.source, packet.destination, offset, length)
        } else {
            context.tun.rejectEcho(error, packet.destination, packet.source, packet.destination, offset, length)
        }
    }

    private fun open(packet: IpPacket): DatagramFlow? {
        val now = context.loop.now
        if (now - sweptAt >= SECOND) {
            sweptAt = now
            closeIdle(crowded = false)
        }
        if (isFull && !makeRoom()) return refuse()
        val isUdp = packet.protocol == Protocol.UDP
        var isForbidden = false
        val socket = DatagramSocket.open(context.kernel, packet.protocol, packet.isIpv6) { errno ->
            isForbidden = errno == Errno.EACCES
            errno == Errno.EMFILE && makeRoom()
        }
        if (socket == null) {
            if (isUdp || !isForbidden) return refuse()
            context.settings.onPingForbidden()
            return null
        }
        val flow = if (isUdp) UdpFlow(context, socket, inbox) else EchoFlow(context, socket, inbox)
        if (!flow.watch()) {
            flow.close()
            return refuse()
        }
        flows[lookUpKey.copy()] = flow
        return flow
    }

    private fun refuse(): Nothing? {
        context.countRefusal()
        return null
    }

    /** Closes idle flows or, if there are none, some of the app that has the most. Returns whether it closed any. */
    fun makeRoom() = closeIdle(crowded = true) || closeSomeOfLargestOwner()

    private fun closeIdle(crowded: Boolean) = closeAll { context.loop.now - it.lastUsed >= it.lifetime(crowded) }

    /**
     * Closes some flows of the app that has the most. Its longest idle ones may be waiting for an incoming call, and
     * its newest for an answer, so it takes those in the middle. It takes many at once, since sorting them is slow.
     */
    private fun closeSomeOfLargestOwner(): Boolean {
        val owned = flows.values.groupBy { it.owner }.values.maxByOrNull { it.size }.orEmpty()
        if (owned.size <= FEW_FLOWS) return false
        val candidates = owned.filter { it.wasBrief }.takeIf { it.size > FEW_FLOWS } ?: owned
        val chosen = candidates.sortedBy { it.lastUsed }.drop(candidates.size / 2).take(candidates.size / FEW_FLOWS)
        return closeAll(chosen.toSet()::contains)
    }

    private fun closeAll(isChosen: (DatagramFlow) -> Boolean) =
        flows.values.removeAll { flow -> isChosen(flow).also { if (it) flow.close() } }

    fun close() {
        multicastDns.close()
        closeAll { true }
    }
}
