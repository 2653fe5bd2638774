package org.pingless.measure

import org.pingless.relay.api.PathResult
import org.pingless.schema.Outcome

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
