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

/** One app has only a part of the samples, so a spell of the usual length would reach too far back. */
private const val MOST_MOMENTS = 8

internal fun Stay.slowApps(): Answer.SlowApps? {
    val byApp = connections.groupBy { it.app?.name }
    val spells = byApp.mapNotNull { (name, own) ->
        name?.takeIf { own.first().app?.kind == OwnerKind.OWNER_KIND_APP }
            ?.let { Spell.of(own, freshFromMs, MOST_MOMENTS) }?.let { name to it }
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
    val slowServers = spell.samples.filter { it.ms >= SLOW_MS }.mapTo(HashSet()) { it.source.destination }
    fun List<Sample>.toSlowServers() = filter { it.source.destination in slowServers }
    val quickMs = spell.typicalMs / 2
    // A far server is never quick, so a few quick times show a change, however long ago it began.
    val earlierMs = own.toSlowServers().filter { it.timeMs < spell.startMs && it.ms <= quickMs }.typicalMs()
    val quickerElsewhere = elsewhere.groupBy { it.session.network }.filterKeys { it != session.network }
        .firstNotNullOfOrNull { (network, there) ->
            there.serverTimes().toSlowServers().typicalMs()?.takeIf { it <= quickMs }?.let { network to it }
        }
    return SlowApp(name, spell.typicalMs, earlierMs, quickerElsewhere)
}
