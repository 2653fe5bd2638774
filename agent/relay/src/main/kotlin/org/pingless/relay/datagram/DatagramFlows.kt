package org.pingless.relay.datagram

import org.pingless.relay.RelayContext
import org.pingless.relay.kernel.Errno
import org.pingless.relay.kernel.Inbox
import org.pingless.relay.kernel.Ready
import org.pingless.relay.loop.SECOND
import org.pingless.relay.wire.Echo
import org.pingless.relay.wire.IcmpError
import org.pingless.relay.wire.IpPacket
import org.pingless.relay.wire.Protocol
import org.pingless.relay.wire.u16
import org.pingless.relay.wire.u8

/**
 * One outside socket for each of the apps' UDP ports and ping identifiers, whatever the destination
 * (RFC 4787's endpoint-independent mapping). Idle ones are closed when a new one is needed, never by a timer.
 */
internal class DatagramFlows(private val context: RelayContext) {
    private data class Key(var protocol: Int, var port: Int)

    private val flows = HashMap<Key, DatagramFlow>()
    private val probe = Key(0, 0)
    private val inbox = Inbox(context.kernel.memory)
    private var sweptAt = context.loop.now - SECOND

    val count get() = flows.size

    fun onUdp(packet: IpPacket) {
        if (packet.parseUdp()) {
            forward(packet, packet.offset + IpPacket.UDP_HEADER, packet.length - IpPacket.UDP_HEADER)
        } else {
            context.malformedPackets++
        }
    }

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
        probe.protocol = packet.protocol
        probe.port = packet.source.port
        val flow = flows[probe] ?: open(packet)
        if (flow != null) return flow.send(packet, offset, length)
        context.refusedFlows++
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
        if (count >= context.settings.maxDatagramFlows) closeIdle(crowded = true)
        if (count >= context.settings.maxDatagramFlows) return null
        val flow = create(packet) ?: if (closeIdle(crowded = true)) create(packet) else null
        if (flow == null) return null
        if (!context.loop.watch(flow.socket.fd, Ready.IN, flow)) {
            context.loop.closeDescriptor(flow.socket.fd)
            return null
        }
        flows[probe.copy()] = flow
        return flow
    }

    private fun create(packet: IpPacket): DatagramFlow? {
        val udp = packet.protocol == Protocol.UDP
        // One dual-stack socket serves both families, unless the kernel has no IPv6 at all.
        var ipv6 = udp || packet.isIpv6
        var fd = context.kernel.datagramSocket(ipv6, packet.protocol)
        if (udp && fd == -Errno.EAFNOSUPPORT) {
            ipv6 = false
            fd = context.kernel.datagramSocket(false, packet.protocol)
        }
        if (fd < 0) return null
        val socket = DatagramSocket(context.kernel, fd, ipv6)
        return if (udp) UdpFlow(context, socket, inbox) else EchoFlow(context, socket, inbox)
    }

    /** Returns whether it closed any. */
    fun closeIdle(crowded: Boolean): Boolean = flows.values.removeAll { flow ->
        val expired = context.loop.now - flow.lastUsed >= flow.lifetime(crowded)
        if (expired) context.loop.closeDescriptor(flow.socket.fd)
        expired
    }

    fun close() {
        flows.values.forEach { context.loop.closeDescriptor(it.socket.fd) }
        flows.clear()
    }
}
