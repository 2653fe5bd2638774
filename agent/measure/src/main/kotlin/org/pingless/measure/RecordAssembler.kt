package org.pingless.measure

/** The measuring thread's work: finds owners, and follows each attempt to its record. */
internal class RecordAssembler(private val device: Device, private val sink: MeasurementSink) {
    private val names = Names()
    private val dns = DnsQueries(device, names, sink)

    val deadline get() = dns.deadline

    init {
        // Loading the DNS parser later would hold up the look-up of a short-lived socket.
        DnsMessage.parse(ByteArray(DnsMessage.HEADER_SIZE))
    }

    fun process(batch: EventQueue.Batch) {
        val takenAt = System.nanoTime()
        findOwners(batch.events, takenAt)
        batch.events.forEach(::handle)
        if (batch.droppedAttempts > 0) sink.dropped(batch.droppedAttempts)
        if (batch.hasGap) {
            dns.discard(null)
            names.forget()
        }
        if (batch.isLast) dns.end(null, takenAt) else dns.expire(takenAt)
    }

    private fun findOwners(events: List<Event>, now: Long) {
        val openings = events.filterIsInstance<Event.Opening>().filter { now - it.nanos < MAX_LOOK_UP_AGE_NANOS }
        if (openings.isEmpty()) return
        openings.zip(device.owners(openings.map { it.socket })) { opening, owner -> opening.owner = owner }
    }

    private fun handle(event: Event) {
        when (event) {
            is Event.Connecting -> {
                val name = names.find(event.owner, event.socket.remote.address, event.nanos)
                event.connection.start = Start(wallTimeMs(event.nanos), event.owner, name)
            }

            is Event.Settled -> with(event.connection) {
                sink.add(tcpMeasurement(path, checkNotNull(start), event.handshake))
            }

            is Event.Streamed -> readDnsStream(event)

            is Event.Closed -> dns.end(DnsQueries.Channel(event.connection.path, isTcp = true), event.nanos)

            is Event.Query -> {
                val start = Start(wallTimeMs(event.nanos), event.owner, null)
                dns.onQuery(DnsQueries.Channel(event.path, isTcp = false), event.payload, start, event.nanos)
            }

            is Event.Answer -> dns.onAnswer(DnsQueries.Channel(event.path, isTcp = false), event.payload, event.nanos)

            is Event.QueryFailed ->
                dns.onFailure(DnsQueries.Channel(event.path, isTcp = false), event.payload, event.result, event.nanos)
        }
    }

    private fun readDnsStream(event: Event.Streamed) {
        val connection = event.connection
        val channel = DnsQueries.Channel(connection.path, isTcp = true)
        val stream = connection.dns ?: DnsStream().also { connection.dns = it }
        for (message in stream.add(event.fromApp, event.payload)) {
            if (event.fromApp) {
                dns.onQuery(
                    channel,
                    message,
                    Start(wallTimeMs(event.nanos), connection.start?.owner, null),
                    event.nanos,
                )
            } else {
                dns.onAnswer(channel, message, event.nanos)
            }
        }
        if (stream.size >= Connection.MAX_DNS_STREAM_BYTES) dns.discard(channel)
    }

    private fun wallTimeMs(nanos: Long) = System.currentTimeMillis() - (System.nanoTime() - nanos) / 1_000_000

    private companion object {
        /** Any later, the port might be another socket's. */
        const val MAX_LOOK_UP_AGE_NANOS = 1_000_000_000
    }
}
