// Is DNS slow? A healthy resolver is slow too for a name that it has to fetch, and so is any resolver on a slow network.
// So look-ups are set against the nearest servers at the same time, and rare names count for less.
package org.pingless.store.answers

import org.pingless.schema.Flag
import org.pingless.schema.PrivateDns

private const val SLOW_MS = 100.0

/** The share of look-ups that must be slow: of names that the device keeps asking for, or else of all. */
private const val FAMILIAR_SHARE = 0.55
private const val OVERALL_SHARE = 0.85

internal fun Stay.slowDns(): Answer.SlowDns? {
    val timesAsked = lookUps.groupingBy { it.question }.eachCount()
    val familiar = lookUps.filter { it.name != null && timesAsked.getValue(it.question) >= 3 }
    return slowDns(familiar, FAMILIAR_SHARE) ?: slowDns(lookUps, OVERALL_SHARE)
}

private fun Stay.slowDns(candidates: List<Sample>, share: Double): Answer.SlowDns? {
    val latest = Spell.of(candidates, freshFromMs) ?: return null
    // An app that keeps asking for one slow name must not speak for the resolver, if there are other names to go by.
    val commonest = latest.samples.mapNotNull { it.name }.groupingBy { it }.eachCount()
        .entries.sortedByDescending { it.value }.take(2).map { it.key }
    val ofOtherNames = Spell.of(candidates.filter { it.name !in commonest }, freshFromMs = 0)
    val serversMs = latest.alongside(nearest).typicalMs() ?: return null
    val slowMs = maxOf(SLOW_MS, 2 * serversMs + 40)
    if (!listOfNotNull(latest, ofOtherNames).all { spell -> spell.isSlow(share) { it.ms >= slowMs } }) return null
    // The figure that is shown counts each look-up once, and must bear the answer out too.
    if (latest.typicalMs < slowMs) return null
    return Answer.SlowDns(
        basis = latest.basis,
        lookUpMs = latest.typicalMs.takeIf { it.isFinite() },
        serversMs = serversMs,
        isInferred = latest.samples.any { Flag.FLAG_INFERRED in it.source.record.flags },
        isChosen = session.private_dns == PrivateDns.PRIVATE_DNS_STRICT,
    )
}

private val Sample.name get() = source.record.domain
private val Sample.question get() = name to source.record.dnsType
