// Are only one app's servers slow? Other apps must have been quick at the same time, or the app may just have been in
// use while the network was slow. A browser has no servers of its own.
package org.pingless.store.answers

import org.pingless.schema.OwnerKind

/** Where the app's screens call a time slow. */
private const val SLOW_MS = 150.0

/** How many times longer than the others' an app's round trip must be. */
private const val SLOWER = 2.5

/** With more slow apps than this, the device is far from most servers, and "only" would be untrue. */
private const val MOST_APPS = 2

internal fun Stay.slowApps(): Answer.SlowApps? {
    val byApp = connections.groupBy { it.app?.name }
    val spells = byApp.mapNotNull { (name, own) ->
        name?.takeIf { own.first().app?.kind == OwnerKind.OWNER_KIND_APP }
            ?.let { Spell.of(own, freshFromMs) }?.let { name to it }
    }.toMap()
    val slow = spells.filterValues { it.typicalMs >= SLOW_MS }
    if (slow.size > MOST_APPS || slow.size > maxOf(1, spells.size - slow.size)) return null
    val others = connections.filter { it.app != null && it.app?.name !in slow }
    val found = slow.mapNotNull { (name, spell) ->
        val othersMs = spell.alongside(others).typicalMs() ?: return@mapNotNull null
        val isAlone = spell.isSlow(0.75) { it.ms >= maxOf(SLOW_MS, SLOWER * othersMs) }
        if (isAlone) Triple(describe(name, spell, byApp.getValue(name)), spell, othersMs) else null
    }.sortedByDescending { it.first.serversMs }.ifEmpty { return null }
    val basis = Basis(found.sumOf { it.second.basis.samples }, found.maxOf { it.second.basis.lastSeenMs })
    return Answer.SlowApps(basis, found.map { it.first }, othersMs = found.maxOf { it.third })
}

private fun Stay.describe(name: String, spell: Spell, own: List<Sample>): SlowApp {
    val destinations = spell.samples.mapTo(HashSet()) { it.source.destination }
    fun List<Sample>.muchQuickerMs() =
        filter { it.source.destination in destinations }.typicalMs()?.takeIf { it <= spell.typicalMs / 2 }
    val quickerElsewhere = elsewhere.groupBy { it.session.network }.filterKeys { it != session.network }
        .firstNotNullOfOrNull { (network, there) -> there.serverTimes().muchQuickerMs()?.let { network to it } }
    return SlowApp(name, spell.typicalMs, own.filter { it.timeMs < spell.startMs }.muchQuickerMs(), quickerElsewhere)
}
