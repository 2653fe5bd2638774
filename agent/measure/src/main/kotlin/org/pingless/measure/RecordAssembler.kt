package org.pingless.measure

import org.pingless.measure.stun.StunMessage
import org.pingless.relay.api.FlowPath

/** The measuring thread's work: finds owners, and hands each event to the reader of its protocol. */
internal class RecordAssembler(private val device: Device, private val sink: MeasurementSink) {
    private val names = DnsNameCache()
    private val tcp = TcpAttempts(device, names, sink)
    private val dns = DnsQueries(device, names, sink)
    private val flows = FlowReports(sink)
    private val quic = QuicAttempts(device, names, sink, flows)
    private val dnsOverTls = DnsOverTls(device, sink)
    private val stun = StunRequests(sink)

    val deadline get() = earliest(tcp.deadline, dns.deadline, quic.deadline, dnsOverTls.deadline, stun.deadline)

    init {
        // Loading the DNS parser later would hold up the look-up of a short-lived socket.
        DnsMessage.parse(ByteArray(DnsMessage.HEADER_SIZE))
    }

    /**
     * Turns a batch of events into records, and ends the attempts that are due. [deviceState] is from after the batch.
     */
    fun process(batch: EventQueue.Batch, deviceState: DeviceState) {
        val takenAt = System.nanoTime()
        findOwners(batch.events, takenAt)
        batch.events.forEach(::handle)
        if (batch.droppedAttempts > 0) sink.dropped(batch.droppedAttempts)
        if (batch.hasGap) {
            dns.discard(null)
            quic.discard()
            stun.discard()
            names.forget()
        }
        tcp.expire(takenAt.takeUnless { batch.isLast })
        quic.expire(takenAt, deviceState, batch.isLast)
        dnsOverTls.expire(takenAt, deviceState, batch.isLast)
        stun.expire(takenAt, deviceState, batch.isLast)
        if (batch.isLast) dns.end(null, takenAt, deviceState) else dns.expire(takenAt, deviceState)
    }

    private fun findOwners(events: List<Event>, now: Long) {
        val openings = events.filterIsInstance<Event.Opening>().filter {
            now - it.nanos < MAX_LOOK_UP_AGE_NANOS && (it !is Event.Sent || mayBeginAttempt(it))
        }
        val sockets = openings.map { it.socket }.distinct()
        val owners = if (sockets.isEmpty()) emptyMap() else sockets.zip(device.owners(sockets)).toMap()
        for (opening in openings) opening.owner = owners[opening.socket]
        // Before the batch is read, since apps may be waiting.
        for (event in events) if (event is Event.OwnerWanted) event.query.answer(event.owner?.instance)
    }

    private fun mayBeginAttempt(event: Event.Sent) =
        event.path.isDns || StunMessage.parse(event.payload) != null || quic.mayBegin(event)

    private fun handle(event: Event) {
        when (event) {
            is Event.OwnerWanted -> Unit
            is Event.Refused -> sink.dropped(1)
            is Event.Connecting -> event.connection.start = connectionStart(event)
            is Event.Settled -> tcp.onSettled(event)
            is Event.Streamed -> onStreamed(event)
            is Event.Closed -> onClosed(event)
            is Event.Sent -> onSent(event)
            is Event.Received -> onReceived(event)
            is Event.Failed -> onFailed(event)
            is Event.Exchanging -> flows.onExchanging(event.tracker, connectionStart(event))
            is Event.Carried -> flows.onCarried(event)
        }
    }

    private fun onStreamed(event: Event.Streamed) {
        val connection = event.connection
        if (connection.path.isDns) return readDnsStream(event)
        tcp.onBytes(event)
        if (connection.path.isEncryptedDns) dnsOverTls.onBytes(event, start(event, connection.start?.owner))
    }

    private fun onClosed(event: Event.Closed) {
        if (event.connection.path.isDns) return dns.end(overTcp(event.connection.path), event.nanos, event.deviceState)
        tcp.finish(event.connection)
        dnsOverTls.finish(event.connection, event.nanos, event.deviceState)
    }

    private fun onSent(event: Event.Sent) {
        val message = StunMessage.parse(event.payload)
        when {
            message != null -> stun.onSent(event, message) { connectionStart(event) }
            event.path.isDns -> dns.onQuery(overUdp(event.path), event.payload, start(event, event.owner), event.nanos)
            else -> quic.onSent(event) { connectionStart(event) }
        }
    }

    private fun onReceived(event: Event.Received) {
        val message = StunMessage.parse(event.payload)
        when {
            message != null -> stun.onReceived(event, message)
            event.path.isDns -> dns.onAnswer(overUdp(event.path), event.payload, event.nanos, event.deviceState)
            else -> quic.onReceived(event)
        }
    }

    private fun onFailed(event: Event.Failed) {
        val message = StunMessage.parse(event.payload)
        when {
            message != null -> stun.onFailure(event, message)
            event.path.isDns -> dns.onFailure(overUdp(event.path), event)
            else -> quic.onFailure(event)
        }
    }

    private fun readDnsStream(event: Event.Streamed) {
        val connection = event.connection
        val channel = overTcp(connection.path)
        val stream = connection.dns ?: DnsStream().also { connection.dns = it }
        for (message in stream.add(event.fromApp, event.payload)) {
            if (event.fromApp) {
                dns.onQuery(channel, message, start(event, connection.start?.owner), event.nanos)
            } else {
                dns.onAnswer(channel, message, event.nanos, event.deviceState)
            }
        }
        if (stream.size >= Connection.MAX_DNS_STREAM_BYTES) dns.discard(channel)
    }

    private fun connectionStart(event: Event.Opening): AttemptStart {
        val address = event.socket.remote.address
        return start(event, event.owner, names.find(event.owner, address, event.nanos), device.isOnLink(address))
    }

    private fun start(event: Event, owner: Owner?, name: KnownName? = null, isOnLink: Boolean = false) =
        AttemptStart(wallClockMs(event.nanos), event.deviceState, owner, name, isOnLink, event.load)

    private fun overUdp(path: FlowPath) = DnsQueries.Channel(path, isTcp = false)

    private fun overTcp(path: FlowPath) = DnsQueries.Channel(path, isTcp = true)

    private companion object {
        /** An older event's owner is not looked up, since its port might be another socket's by then. */
        const val MAX_LOOK_UP_AGE_NANOS = 1_000_000_000
    }
}
