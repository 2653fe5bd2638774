// Which times are samples, and which attempts are failures. schema/cases holds the server to the same rules.
package org.pingless.store.stats

import org.pingless.measure.Measurement
import org.pingless.measure.bits
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.Load
import org.pingless.schema.Outcome

private val INTERRUPTED = Flag.FLAG_NETWORK_CHANGED.value or Flag.FLAG_SLEPT.value

internal fun isRttUsable(flags: Int) = flags and (INTERRUPTED or Flag.FLAG_AMBIGUOUS.value) == 0

/** A TCP connect is over before its ClientHello is sent, so doubt about the connect does not touch the TLS times. */
internal fun isTlsUsable(isTcp: Boolean, flags: Int) = if (isTcp) flags and INTERRUPTED == 0 else isRttUsable(flags)

/** A time under heavy load is true, but tells of the device's own traffic. It is shown apart, as [UnderLoad]. */
internal fun isHeadline(load: Int) = load != Load.LOAD_HEAVY.value

/** This record without the round trip and the TLS times, where they are no samples for a headline figure. */
fun Measurement.withSamplesOnly(): Measurement = when {
    isHeadline(load.value) -> withUsableTimesOnly()
    else -> copy(rttUs = null, tlsFirstByteUs = null, tlsHandshakeUs = null)
}

internal fun Measurement.withUsableTimesOnly(): Measurement {
    val isTlsUsable = isTlsUsable(kind == Kind.KIND_TCP, flags.bits)
    return copy(
        rttUs = rttUs?.takeIf { isRttUsable(flags.bits) },
        tlsFirstByteUs = tlsFirstByteUs?.takeIf { isTlsUsable },
        tlsHandshakeUs = tlsHandshakeUs?.takeIf { isTlsUsable },
    )
}

/** Silence is not the network's failure if the device may have missed the answer, or never sent the question. */
internal fun isFailure(outcome: Outcome, flags: Int) = when (outcome) {
    Outcome.OUTCOME_UNSPECIFIED, Outcome.OUTCOME_OK, Outcome.OUTCOME_ABORTED -> false
    Outcome.OUTCOME_TIMEOUT, Outcome.OUTCOME_UNREACHABLE -> flags and (INTERRUPTED or Flag.FLAG_NO_ROUTE.value) == 0
    Outcome.OUTCOME_REFUSED, Outcome.OUTCOME_NXDOMAIN, Outcome.OUTCOME_SERVFAIL -> true
}
