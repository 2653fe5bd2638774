package org.pingless.relay.datagram

import org.pingless.relay.buffer.copyOut
import org.pingless.relay.flow.RelayContext
import org.pingless.relay.kernel.Inbox
import org.pingless.relay.kernel.Ready
import org.pingless.relay.loop.MILLISECOND
import org.pingless.relay.loop.NEVER
import org.pingless.relay.loop.Pollable
import org.pingless.relay.loop.Timed
import org.pingless.relay.wire.DEFAULT_HOP_LIMIT
import org.pingless.relay.wire.Dns
import org.pingless.relay.wire.Endpoint
import org.pingless.relay.wire.IpPacket
import org.pingless.relay.wire.Protocol
import org.pingless.relay.wire.putU16
import java.net.InetAddress

/**
 * Asks the local network for `.local` names, with one-shot queries (RFC 6762, 5.1). Android does so itself, but
 * behind a VPN it sends them to the resolver. A question that no neighbour answers goes to [askResolver] after all,
 * since some companies' own names end in `.local`.
 */
internal class MulticastDns(
    private val context: RelayContext,
    private val inbox: Inbox,
    private val askResolver: (packet: IpPacket, offset: Int, length: Int) -> Unit,
) {
    private val loop = context.loop
    private val memory = context.memory
    private val scratch = context.kernel.memory.reserve(MAX_QUERY)
    private val packet = IpPacket(memory)
    private val questions = HashSet<Question>()

    var isEnabled = false

    /** Takes over the datagram if it asks for a `.local` name. Returns false if it is to be relayed like any other. */
    fun take(datagram: IpPacket, offset: Int, length: Int): Boolean {
        if (!isEnabled || datagram.destination.port != Dns.PORT || length > MAX_QUERY) return false
        if (questions.size == MAX_QUESTIONS || !Dns.asksForLocalName(memory, offset, length)) return false
        val socket = DatagramSocket.open(context.kernel, Protocol.UDP, ipv6 = true) { false } ?: return false
        val query = memory.copyOut(offset, length)
        val question = Question(socket, datagram.source.copy(), datagram.destination.copy(), query)
        questions.add(question)
        if (loop.watch(socket.fd, Ready.IN, question) && question.ask()) return true
        question.close()
        return false
    }

    fun close() = questions.toList().forEach { it.close() }

    private inner class Question(
        private val socket: DatagramSocket,
        private val app: Endpoint,
        private val resolver: Endpoint,
        private val query: ByteArray,
    ) : Timed(),
        Pollable {
        private val peer = Endpoint()
        private val size = Dns.questionSize(memory, restored(), query.size)
        private var rounds = 0

        /** Multicasts the question, without the flags and options meant for a resolver. Returns whether it went out. */
        fun ask(): Boolean {
            val at = restored()
            memory.putU16(at + Dns.FLAGS, 0)
            memory.putU16(at + Dns.ADDITIONAL_COUNT, 0)
            rounds++
            loop.timers.set(this, loop.now + ROUND_TIME)
            return GROUPS.count { socket.send(it, at, size) >= 0 } > 0
        }

        override fun onReady(events: Int) {
            if (events and Ready.ERROR != 0) while (inbox.receiveError(socket.fd) != null) continue
            val answer = (0 until inbox.receive(socket.fd)).firstOrNull(::isAnswer) ?: return
            context.tun.datagram(resolver, app, inbox.offset(answer), inbox.length(answer))
            close()
        }

        /** A responder repeats the query's number and question for a one-shot querier (RFC 6762, 6.7). */
        private fun isAnswer(index: Int): Boolean {
            val at = inbox.offset(index)
            return inbox.peer(index, peer) && peer.port == PORT &&
                inbox.length(index) >= size && Dns.isResponse(memory, at, size) &&
                ((0 until Dns.FLAGS) + (Dns.HEADER until size)).all { memory.get(at + it) == query[it] }
        }

        override fun onDeadline() {
            if (rounds < ROUNDS && ask()) return
            close()
            with(packet) {
                source.setAddress(app)
                source.port = app.port
                destination.setAddress(resolver)
                destination.port = resolver.port
                isIpv6 = app.isIpv6
                protocol = Protocol.UDP
                hopLimit = DEFAULT_HOP_LIMIT
            }
            askResolver(packet, restored(), query.size)
        }

        fun close() {
            questions.remove(this)
            loop.timers.set(this, NEVER)
            loop.closeDescriptor(socket.fd)
        }

        /** Puts the app's query into the relay's memory, and returns where. */
        private fun restored() = scratch.also { query.forEachIndexed { i, byte -> memory.put(it + i, byte) } }
    }

    private companion object {
        const val PORT = 5353
        val GROUPS = listOf("224.0.0.251", "ff02::fb").map { Endpoint.of(InetAddress.getByName(it), PORT) }
        const val MAX_QUERY = 512
        const val MAX_QUESTIONS = 64

        /** Wi-Fi does not repeat a multicast that was lost, and holds it back for up to 300 ms for sleeping devices. */
        const val ROUNDS = 2
        const val ROUND_TIME = 500 * MILLISECOND
    }
}
