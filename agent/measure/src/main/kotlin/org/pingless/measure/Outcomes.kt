package org.pingless.measure

import org.pingless.relay.FlowPath
import org.pingless.relay.Handshake
import org.pingless.relay.PathResult
import org.pingless.schema.DomainSource
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.Timing

internal fun tcpMeasurement(path: FlowPath, start: Start, handshake: Handshake): Measurement {
    val result = handshake.result
    // The kernel has no sample of a refusal, so that is timed by the relay's clock.
    val (rttUs, timing) = when {
        handshake.kernelRttUs > 0 -> handshake.kernelRttUs.toLong() to Timing.TIMING_KERNEL_TCP

        result == PathResult.REFUSED && !handshake.retransmitted ->
            microseconds(handshake.elapsedNanos) to Timing.TIMING_EVENT_LOOP

        else -> null to Timing.TIMING_UNSPECIFIED
    }
    val answered = result == PathResult.CONNECTED || result == PathResult.REFUSED
    return Measurement(
        timeMs = start.timeMs,
        kind = Kind.KIND_TCP,
        outcome = when {
            !handshake.abandoned -> outcomeOf(result)
            result == PathResult.UNANSWERED -> outcomeOfSilence(handshake.waitNanos)
            else -> Outcome.OUTCOME_ABORTED
        },
        address = path.server.address,
        port = path.server.port,
        app = start.owner?.app,
        domain = start.name?.domain,
        domainSource = start.name?.source ?: DomainSource.DOMAIN_SOURCE_UNSPECIFIED,
        rttUs = rttUs,
        timing = timing,
        waitUs = handshake.waitNanos.takeIf { it > 0 }?.let(::microseconds),
        flags = setOfNotNull(
            Flag.FLAG_RETRANSMITTED.takeIf { handshake.retransmitted },
            Flag.FLAG_AMBIGUOUS.takeIf { handshake.retransmitted && answered && rttUs == null },
            Flag.FLAG_NO_ROUTE.takeIf { result == PathResult.NO_ROUTE },
        ),
    )
}

internal fun outcomeOf(result: PathResult) = when (result) {
    PathResult.CONNECTED -> Outcome.OUTCOME_OK
    PathResult.REFUSED -> Outcome.OUTCOME_REFUSED
    PathResult.UNREACHABLE, PathResult.NO_ROUTE -> Outcome.OUTCOME_UNREACHABLE
    PathResult.UNANSWERED -> Outcome.OUTCOME_TIMEOUT
}

/**
 * Silence counts against the network only if the app sat through a second of it. The limit is a little lower,
 * so that a SYN repeated after the kernel's one second is always past it.
 */
internal fun outcomeOfSilence(nanos: Long) =
    if (nanos >= 950_000_000) Outcome.OUTCOME_TIMEOUT else Outcome.OUTCOME_ABORTED

/** At least 1, since 0 stands for no time at all. */
internal fun microseconds(nanos: Long) = maxOf(1, (nanos + 500) / 1000)
