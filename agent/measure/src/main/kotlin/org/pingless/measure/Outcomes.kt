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
 * The outcome of an attempt that got no answer for [nanos]: a timeout if the app waited a second, and else its own
 * abort. The limit is a little lower, so that a SYN repeated after the kernel's one second is always past it.
 */
internal fun outcomeOfSilence(nanos: Long) =
    if (nanos >= 950_000_000) Outcome.OUTCOME_TIMEOUT else Outcome.OUTCOME_ABORTED

/** Rounds to microseconds, and to at least 1, since 0 stands for an unknown time. */
internal fun microseconds(nanos: Long) = maxOf(1, (nanos + 500) / 1000)
