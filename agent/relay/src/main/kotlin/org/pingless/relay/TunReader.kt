package org.pingless.relay

import org.pingless.relay.datagram.DatagramFlows
import org.pingless.relay.flow.RelayContext
import org.pingless.relay.kernel.Errno
import org.pingless.relay.loop.Pollable
import org.pingless.relay.stream.TcpFlows
import org.pingless.relay.wire.IpPacket
import org.pingless.relay.wire.OffloadHeader
import org.pingless.relay.wire.Protocol
import org.pingless.relay.wire.Reassembler

/**
 * Reads apps' packets and hands each to its flow. One run of reads is called a drain. TCP payload stays where it was
 * read until the drain ends, so that a flow makes one socket write and sends one acknowledgement for all of it.
 */
internal class TunReader(
    private val context: RelayContext,
    private val tcp: TcpFlows,
    private val datagrams: DatagramFlows,
    private val onLost: () -> Unit,
) : Pollable {
    private val offloads = context.offloads
    private val headerSize = if (offloads == null) 0 else OffloadHeader.SIZE
    private val area = context.kernel.memory.reserve(AREA_SIZE + headerSize + IpPacket.MAX_SIZE)
    private val packet = IpPacket(context.memory)
    private val reassembler = Reassembler(context.memory, context.kernel.memory.reserve(Reassembler.MEMORY))

    override fun onReady(events: Int) {
        context.observer.trafficFromApps()
        var at = area
        var size = 0
        for (i in 0 until MAX_PACKETS) {
            size = context.kernel.read(context.tun.fd, at, headerSize + IpPacket.MAX_SIZE)
            if (size <= 0) break
            dispatch(at + headerSize, size - headerSize)
            // TCP's data is the exception, since one write of an app is often several packets.
            if (i == 0 && context.loop.isAfterPause && !tcp.refersToPackets) break
            if (tcp.refersToPackets) at += (size + 63) and -64
            if (at >= area + AREA_SIZE) break
        }
        tcp.endDrain()
        if (size <= 0 && size != -Errno.EAGAIN && size != -Errno.EINTR) onLost()
    }

    private fun dispatch(start: Int, size: Int) {
        if ((offloads != null && !offloads.finishChecksum(start, size)) || !packet.parse(start, size)) {
            context.malformedPackets++
        } else if (!packet.isFragment) {
            dispatchWhole()
        } else {
            when (reassembler.add(packet, context.loop.now)) {
                Reassembler.Result.INCOMPLETE -> return

                Reassembler.Result.MALFORMED -> context.malformedPackets++

                Reassembler.Result.COMPLETE -> {
                    dispatchWhole()
                    // The next fragment may overwrite this datagram.
                    tcp.endDrain()
                }
            }
        }
    }

    private fun dispatchWhole() {
        when (packet.protocol) {
            Protocol.TCP -> tcp.onPacket(packet)
            Protocol.UDP -> datagrams.onUdp(packet)
            Protocol.icmp(packet.isIpv6) -> datagrams.onIcmp(packet)
            else -> context.unsupportedPackets++
        }
    }

    private companion object {
        /** A drain ends here, so that sockets get their turn. */
        const val MAX_PACKETS = 128
        const val AREA_SIZE = 256 * 1024
    }
}
