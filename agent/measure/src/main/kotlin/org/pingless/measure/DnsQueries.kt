package org.pingless.measure

import org.pingless.relay.api.FlowPath
import org.pingless.relay.api.PathResult
import org.pingless.schema.DomainSource
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.Timing
import org.xbill.DNS.Rcode

/** Pairs DNS queries with their answers, and writes one record for each query. */
internal class DnsQueries(
    private val device: Device,
    private val names: DnsNameCache,
    private val sink: MeasurementSink,
) {
    /** One app's socket and one resolver. */
    data class Channel(val path: FlowPath, val isTcp: Boolean)

    private data class Key(val channel: Channel, val id: Int, val question: Question)

    private class Query(val key: Key, val start: AttemptStart, val firstSent: Long) {
        var lastSent = firstSent
        var repeated = false

        /** What the network said to another query on the same socket; routers do not answer every packet. */
        var channelFailure: PathResult? = null
    }

    /** In order of the last sending, which is also the order of expiry. */
    private val pending = LinkedHashMap<Key, Query>()

    val deadline: Long? get() = pending.values.firstOrNull()?.let { it.lastSent + PATIENCE_NANOS }

    fun onQuery(channel: Channel, bytes: ByteArray, start: AttemptStart, nanos: Long) {
        val message = DnsMessage.parse(bytes)?.takeUnless { it.isAnswer } ?: return
        val key = Key(channel, message.id, message.question ?: return)
        val earlier = pending.remove(key)?.apply {
            lastSent = nanos
            repeated = true
        }
        if (pending.size < MAX_PENDING) pending[key] = earlier ?: Query(key, start, nanos) else sink.dropped(1)
    }

    fun onAnswer(channel: Channel, bytes: ByteArray, nanos: Long, deviceState: DeviceState) {
        val message = DnsMessage.parse(bytes)?.takeIf { it.isAnswer } ?: return
        val key = message.question?.let { Key(channel, message.id, it) } ?: keyWithId(channel, message.id)
        val query = pending.remove(key)
        if (query == null) return names.learnUnmatched(message.question?.domain ?: return, message.addresses, nanos)
        val outcome = when (message.code) {
            Rcode.NOERROR -> Outcome.OUTCOME_OK
            Rcode.NXDOMAIN -> Outcome.OUTCOME_NXDOMAIN
            Rcode.REFUSED -> Outcome.OUTCOME_REFUSED
            else -> Outcome.OUTCOME_SERVFAIL
        }
        names.learn(query.start.owner, query.key.question.domain, message.addresses, nanos)
        val timing = if (channel.isTcp) Timing.TIMING_EVENT_LOOP else Timing.TIMING_KERNEL_RECEIVE
        record(query, outcome, nanos, deviceState, timing, Flag.FLAG_DNS_TRUNCATED.takeIf { message.isTruncated })
    }

    fun onFailure(channel: Channel, event: Event.Failed) {
        val result = event.result
        pending.values.forEach { if (it.key.channel == channel) it.channelFailure = result }
        val query = pending.remove(DnsMessage.parse(event.payload)?.let { keyWithId(channel, it.id) }) ?: return
        val timing = if (result == PathResult.REFUSED) Timing.TIMING_EVENT_LOOP else Timing.TIMING_UNSPECIFIED
        record(query, outcomeOf(result), event.nanos, event.deviceState, timing, null)
    }

    fun expire(now: Long, deviceState: DeviceState) {
        while (now - (deadline ?: return) >= 0) giveUp(pending.values.first(), now, deviceState)
    }

    /** Records the open queries of [channel], or with null of every channel, as unanswered. */
    fun end(channel: Channel?, now: Long, deviceState: DeviceState) =
        pending.values.filter { channel == null || it.key.channel == channel }.forEach { giveUp(it, now, deviceState) }

    /** Drops open queries without a record, because their answers may have been missed and would pass for timeouts. */
    fun discard(channel: Channel?) {
        val before = pending.size
        pending.keys.removeAll { channel == null || it.channel == channel }
        if (pending.size < before) sink.dropped(before - pending.size)
    }

    private fun keyWithId(channel: Channel, id: Int) = pending.keys.firstOrNull { it.id == id && it.channel == channel }

    private fun giveUp(query: Query, now: Long, deviceState: DeviceState) {
        pending.remove(query.key)
        val outcome = query.channelFailure?.let(::outcomeOf) ?: outcomeOfSilence(now - query.firstSent)
        record(query, outcome, query.lastSent, deviceState, Timing.TIMING_UNSPECIFIED, null)
    }

    private fun record(query: Query, outcome: Outcome, endedAt: Long, end: DeviceState, timing: Timing, flag: Flag?) {
        val (channel, _, question) = query.key
        val server = channel.path.server
        val answered = timing != Timing.TIMING_UNSPECIFIED
        // An answer that is older than its query belongs to an earlier sending.
        val timed = answered && !query.repeated && endedAt - query.firstSent >= 0
        val waitUs = microseconds(endedAt - query.firstSent).takeIf { answered || endedAt != query.firstSent }
        val noRoute = outcome == Outcome.OUTCOME_UNREACHABLE && query.channelFailure == PathResult.NO_ROUTE
        val domain = question.domain.takeIf { it != ROOT }
        sink.add(
            Measurement(
                timeMs = query.start.timeMs,
                kind = Kind.KIND_DNS,
                outcome = outcome,
                address = server.address,
                port = server.port,
                app = query.start.owner?.app,
                domain = domain,
                domainSource = domain?.let { DomainSource.DOMAIN_SOURCE_QUESTION }
                    ?: DomainSource.DOMAIN_SOURCE_UNSPECIFIED,
                rttUs = waitUs.takeIf { timed },
                timing = if (timed) timing else Timing.TIMING_UNSPECIFIED,
                waitUs = waitUs,
                flags = query.start.flagsUntil(end) + setOfNotNull(
                    flag,
                    Flag.FLAG_RETRANSMITTED.takeIf { query.repeated },
                    Flag.FLAG_AMBIGUOUS.takeIf { answered && !timed },
                    Flag.FLAG_DNS_OVER_TCP.takeIf { channel.isTcp },
                    Flag.FLAG_NO_ROUTE.takeIf { noRoute },
                ),
                dnsType = question.type,
                resolverScope = device.scopeOf(server.address),
            ).withLoad(query.start),
        )
    }

    private companion object {
        const val MAX_PENDING = 4096

        /** Twice the time after which common resolvers ask again. */
        const val PATIENCE_NANOS = 10_000_000_000
    }
}
