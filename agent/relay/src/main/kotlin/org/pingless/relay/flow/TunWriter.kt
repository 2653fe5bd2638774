package org.pingless.relay.flow

import org.pingless.relay.buffer.Copier
import org.pingless.relay.buffer.Slices
import org.pingless.relay.kernel.Kernel
import org.pingless.relay.wire.Checksum
import org.pingless.relay.wire.Echo
import org.pingless.relay.wire.Endpoint
import org.pingless.relay.wire.IpMarks
import org.pingless.relay.wire.IpPacket
import org.pingless.relay.wire.OffloadHeader
import org.pingless.relay.wire.PayloadChecksum
import org.pingless.relay.wire.Protocol
import org.pingless.relay.wire.SequenceNumber
import org.pingless.relay.wire.TcpSegment
import org.pingless.relay.wire.prependIpHeader
import org.pingless.relay.wire.putI32
import org.pingless.relay.wire.putU16
import org.pingless.relay.wire.putU8

/**
 * Builds packets for apps and writes them to the TUN. They are never fragmented, since the TUN's MTU limits only what
 * apps send. A failed write is a lost packet, as on any link. With [offloads], neither the relay nor the kernel sums the
 * payload of TCP and UDP.
 */
internal class TunWriter(private val kernel: Kernel, private val offloads: OffloadHeader?) {
    private val memory = kernel.memory.bytes
    private val copier = Copier(memory)
    private val payloadChecksum = PayloadChecksum(memory)

    /** Room for a transport header or an error's quotation, with room for outer headers before it. */
    private val scratch = kernel.memory.reserve(HEADROOM + MAX_QUOTED + IpPacket.UDP_HEADER) + HEADROOM

    /** -1 while there is no TUN. */
    var fd = -1

    fun segment(from: Endpoint, to: Endpoint, header: TcpSegment, payload: Slices) {
        val headerSize = header.write(memory, scratch, from.port, to.port)
        val length = headerSize + payload.size
        val packet = memory.prependIpHeader(scratch, length, from, to, Protocol.TCP)
        val pseudo = Checksum.pseudoHeader(from, to, Protocol.TCP, length)
        val start = withChecksum(packet, scratch, TcpSegment.CHECKSUM, pseudo) {
            Checksum.finish(pseudo + Checksum.of(memory, scratch, headerSize) + payloadChecksum.of(payload))
        }
        kernel.write(fd, start, scratch + headerSize - start, payload)
    }

    /** Sends the app a UDP datagram. Its headers overwrite up to 58 bytes before [payload]. */
    fun datagram(from: Endpoint, to: Endpoint, payload: Int, length: Int, marks: IpMarks = IpMarks.DEFAULT) {
        val udp = prependUdpHeader(from, to, payload, length)
        val total = length + IpPacket.UDP_HEADER
        val packet = memory.prependIpHeader(udp, total, from, to, Protocol.UDP, marks)
        val pseudo = Checksum.pseudoHeader(from, to, Protocol.UDP, total)
        val start = withChecksum(packet, udp, IpPacket.UDP_CHECKSUM, pseudo) {
            // IPv4 allows a datagram without a checksum. The kernel has checked the real one, and a TUN does no damage.
            if (to.isIpv6) Checksum.neverZero(Checksum.finish(pseudo + payloadChecksum.of(udp, total))) else 0
        }
        kernel.write(fd, start, payload + length - start)
    }

    /** Sends the ICMP message at [start] with a fresh checksum. Overwrites up to 50 bytes before it. */
    fun icmp(from: Endpoint, to: Endpoint, start: Int, length: Int, marks: IpMarks = IpMarks.DEFAULT) {
        val protocol = Protocol.icmp(to.isIpv6)
        memory.putU16(start + 2, 0)
        val pseudo = if (protocol == Protocol.ICMP) 0 else Checksum.pseudoHeader(from, to, protocol, length)
        memory.putU16(start + 2, Checksum.finish(pseudo + payloadChecksum.of(start, length)))
        val packet = memory.prependIpHeader(start, length, from, to, protocol, marks)
        val first = if (offloads == null) packet else offloads.prepend(packet)
        kernel.write(fd, first, start + length - first)
    }

    /** Makes the app's connect fail with an ICMP error, which quotes its SYN. */
    fun rejectSyn(error: IcmpError, app: Endpoint, destination: Endpoint, sequence: SequenceNumber) {
        val syn = TcpSegment().set(sequence, SequenceNumber.ZERO, TcpSegment.SYN, 0)
        val size = syn.write(memory, scratch, app.port, destination.port)
        reject(error, destination, app, destination, Protocol.TCP, scratch, size)
    }

    /** Tells the app that [router] turned down its datagram, of which [length] bytes are at [payload]. */
    fun rejectDatagram(
        error: IcmpError,
        router: Endpoint,
        app: Endpoint,
        destination: Endpoint,
        payload: Int,
        length: Int,
    ) {
        val quoted = quote(payload, length)
        val start = prependUdpHeader(app, destination, scratch, quoted)
        reject(error, router, app, destination, Protocol.UDP, start, quoted + IpPacket.UDP_HEADER)
    }

    /** Like [rejectDatagram] for the echo request at [message], whose identifier is the app's port. */
    fun rejectEcho(error: IcmpError, router: Endpoint, app: Endpoint, destination: Endpoint, message: Int, size: Int) {
        val quoted = maxOf(quote(message, size), Echo.HEADER)
        memory.putU16(scratch + 4, app.port)
        reject(error, router, app, destination, Protocol.icmp(app.isIpv6), scratch, quoted)
    }

    /**
     * Lowers the MTU that the app's kernel uses towards [destination], without failing any socket. Linux learns
     * from "too big" about an echo reply, which belongs to no socket.
     */
    fun teachMtu(pathMtu: Int, app: Endpoint, destination: Endpoint) {
        memory.putLong(scratch, 0)
        memory.putU8(scratch, Echo.reply(app.isIpv6))
        val error = IcmpError.tooBig(pathMtu, app.isIpv6)
        reject(error, destination, app, destination, Protocol.icmp(app.isIpv6), scratch, Echo.HEADER)
    }

    private fun quote(from: Int, length: Int) = minOf(length, MAX_QUOTED).also { copier.copy(from, scratch, it) }

    private fun reject(
        error: IcmpError,
        router: Endpoint,
        app: Endpoint,
        destination: Endpoint,
        protocol: Int,
        quoted: Int,
        length: Int,
    ) {
        if (destination.isGroup) return
        val start = memory.prependIpHeader(quoted, length, app, destination, protocol) - 8
        memory.putU16(start, (error.type shl 8) or error.code)
        memory.putI32(start + 4, error.info)
        icmp(router, app, start, quoted + length - start)
    }

    private fun prependUdpHeader(from: Endpoint, to: Endpoint, payload: Int, length: Int): Int {
        val start = payload - IpPacket.UDP_HEADER
        memory.putI32(start, (from.port shl 16) or to.port)
        memory.putI32(start + 4, (length + IpPacket.UDP_HEADER) shl 16)
        return start
    }

    /** Fills in the checksum's [field] of the header at [transport], and returns where the write begins. */
    private inline fun withChecksum(packet: Int, transport: Int, field: Int, pseudo: Long, finished: () -> Int): Int {
        memory.putU16(transport + field, if (offloads == null) finished() else Checksum.fold(pseudo))
        return if (offloads == null) packet else offloads.prependUnfinished(packet, transport, field)
    }

    private companion object {
        const val HEADROOM = 128
        const val MAX_QUOTED = 512
    }
}
