package org.pingless.measure

import okio.ByteString
import org.pingless.measure.stun.StunMessage
import org.pingless.relay.api.FlowPath
import org.pingless.relay.api.PathResult
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.Timing

/**
 * Pairs STUN requests to servers with their answers, and writes one record for each request. Whatever may have gone to
 * the other person in a call gets no record. Nor do the requests that keep a call alive, which would tell its length.
 */
internal class StunRequests(private val sink: MeasurementSink) {
    private data class Key(val path: FlowPath, val transaction: ByteString)

    private class Answer(val outcome: Outcome, val nanos: Long, val deviceState: DeviceState, val timing: Timing)

    private class Request(val key: Key, val start: AttemptStart, val firstSent: Long) {
        var lastSent = firstSent
        var sendings = 0
        var answers = 0
        var firstAnswer: Answer? = null
        var hasNoRoute = false

        /** A recorded request is kept until it expires, so that a late repeat is not taken for a new request. */
        var isRecorded = false
    }

    /** When a socket first and last sent a request to one server. */
    private class Contact(val firstAt: Long, var lastAt: Long)

    /** In order of the last sending, which is also the order of expiry. */
    private val requests = LinkedHashMap<Key, Request>()
    private val contacts = recentlyUsed<FlowPath, Contact>(MAX_REQUESTS)

    val deadline: Long? get() = requests.values.firstOrNull()?.let { it.lastSent + PATIENCE_NANOS }

    fun onSent(event: Event.Sent, message: StunMessage, start: () -> AttemptStart) {
        if (!message.isRequest) return
        val key = Key(event.path, message.transaction)
        val request = requests.remove(key) ?: begin(key, message, event.nanos, start) ?: return
        request.lastSent = event.nanos
        request.sendings++
        requests[key] = request
    }

    private fun begin(key: Key, message: StunMessage, nanos: Long, start: () -> AttemptStart): Request? {
        val contact = contacts[key.path]?.takeIf { nanos - it.lastAt < MEMORY_NANOS } ?: Contact(nanos, nanos)
        contacts[key.path] = contact.apply { lastAt = nanos }
        if (nanos - contact.firstAt > SETTING_UP_NANOS) return null
        val request = Request(key, start(), nanos)
        // A peer's port is arbitrary, and nobody looks its address up.
        val isToServer = message.isTurn || key.path.server.port in SERVER_PORTS || request.start.name != null
        if (isToServer && requests.size >= MAX_REQUESTS) sink.dropped(1)
        return request.takeIf { isToServer && requests.size < MAX_REQUESTS }
    }

    fun onReceived(event: Event.Received, message: StunMessage) {
        val request = requests[Key(event.path, message.transaction)]?.takeUnless { message.isRequest } ?: return
        val outcome = if (message.isRefusal) Outcome.OUTCOME_REFUSED else Outcome.OUTCOME_OK
        onAnswer(request, Answer(outcome, event.nanos, event.deviceState, Timing.TIMING_KERNEL_RECEIVE))
    }

    fun onFailure(event: Event.Failed, message: StunMessage) {
        val request = requests[Key(event.path, message.transaction)] ?: return
        val timing = if (event.result == PathResult.REFUSED) Timing.TIMING_EVENT_LOOP else Timing.TIMING_UNSPECIFIED
        if (request.firstAnswer == null) request.hasNoRoute = event.result == PathResult.NO_ROUTE
        onAnswer(request, Answer(outcomeOf(event.result), event.nanos, event.deviceState, timing))
    }

    private fun onAnswer(request: Request, answer: Answer) {
        request.firstAnswer = request.firstAnswer ?: answer
        if (++request.answers >= request.sendings) record(request, answer.nanos, answer.deviceState)
    }

    /** Ends what is due by [now], or if this [isLast], everything. */
    fun expire(now: Long, deviceState: DeviceState, isLast: Boolean) {
        for (request in requests.values.takeWhile { isLast || now - it.lastSent >= PATIENCE_NANOS }) {
            requests.remove(request.key)
            record(request, now, deviceState)
        }
    }

    /** Drops open requests without a record, because their answers may have been missed and would pass for timeouts. */
    fun discard() {
        val open = requests.values.filterNot { it.isRecorded }.onEach { it.isRecorded = true }
        if (open.isNotEmpty()) sink.dropped(open.size)
    }

    private fun record(request: Request, now: Long, deviceState: DeviceState) {
        if (request.isRecorded) return
        request.isRecorded = true
        val answer = request.firstAnswer
        val isRepeated = request.sendings > 1
        val isAnswered = answer != null && answer.timing != Timing.TIMING_UNSPECIFIED
        // Repeats look alike. But if each one was answered, the first answer belongs to the first sending.
        val timing = answer?.timing?.takeIf { isAnswered && request.answers >= request.sendings }
        val waitUs = (answer?.nanos ?: request.lastSent.takeIf { isRepeated })
            ?.let { microseconds(it - request.firstSent) }
        val server = request.key.path.server
        val measurement = Measurement(
            timeMs = request.start.timeMs,
            kind = Kind.KIND_STUN,
            outcome = answer?.outcome ?: outcomeOfSilence(now - request.firstSent),
            address = server.address,
            port = server.port,
            app = request.start.owner?.app,
            rttUs = waitUs.takeIf { timing != null },
            timing = timing ?: Timing.TIMING_UNSPECIFIED,
            waitUs = waitUs,
            flags = request.start.flagsUntil(answer?.deviceState ?: deviceState) + setOfNotNull(
                Flag.FLAG_RETRANSMITTED.takeIf { isRepeated },
                Flag.FLAG_AMBIGUOUS.takeIf { isAnswered && timing == null },
                Flag.FLAG_NO_ROUTE.takeIf { request.hasNoRoute },
            ),
        )
        sink.add(measurement.withName(request.start.name).withLoad(request.start))
    }

    private companion object {
        /** STUN's registered port, and those of Google's servers. */
        val SERVER_PORTS = (19302..19309).toSet() + 3478
        const val MAX_REQUESTS = 1024
        const val PATIENCE_NANOS = 10_000_000_000

        /** WebRTC sends its first keep-alive after 10 seconds. */
        const val SETTING_UP_NANOS = 8_000_000_000
        const val MEMORY_NANOS = 300_000_000_000
    }
}
