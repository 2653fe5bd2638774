package org.pingless.store.stats

import org.pingless.measure.bits
import org.pingless.schema.Flag
import org.pingless.schema.Outcome
import org.pingless.schema.ResolverScope
import org.pingless.store.addressText

/** One resolver's look-ups. If they are [encrypted], their times are inferred and their names unknown. */
data class Resolver(val address: String?, val scope: ResolverScope, val encrypted: Boolean, val figures: Figures)

/**
 * The device's latest DNS look-ups.
 *
 * @property resolvers and [names] come busiest first.
 * @property log has every look-up, newest first.
 */
class LookUps internal constructor(val log: List<Observation>) {
    val figures = log.figures()

    /** An encrypted answer hides its code, so only its silence can count here. */
    val failures: Map<Outcome, Int> = log.map { it.record }.filter { isFailure(it.outcome, it.flags.bits) }
        .groupingBy { it.outcome }.eachCount().toSortedMap()

    val resolvers: List<Resolver> = log.groupBy { it.record.address to it.isEncrypted }.map { (key, own) ->
        Resolver(addressText(key.first), own.first().record.resolverScope, key.second, own.figures())
    }.sortedByDescending { it.figures.attempts }

    val names: List<Pair<String, Figures>> = log.groupBy { it.record.domain }
        .mapNotNull { (name, own) -> name?.let { it to own.figures() } }
        .sortedWith(compareBy({ -it.second.attempts }, { it.first }))
}

private val Observation.isEncrypted get() = Flag.FLAG_DNS_OVER_TLS in record.flags

private fun List<Observation>.figures() = with(Tally()) {
    forEach { add(it.record) }
    Figures(attempts, samples, failures, percentileMs(0.5), percentileMs(0.9))
}
