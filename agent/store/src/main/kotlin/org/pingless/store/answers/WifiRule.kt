// Is the Wi-Fi slow? Slow servers do not show that, and neither do a router's slow answers to look-ups: many routers
// pass every look-up on, so that its time includes the internet line. It takes a weak signal, or a router that is known
// to answer by itself.
package org.pingless.store.answers

import org.pingless.schema.NetworkType
import org.pingless.store.stats.median
import org.pingless.store.stats.percentile

/** The nearest servers are slow from here, where the app stops calling a time fast. */
private const val SLOW_MS = 60.0

/** A poor radio link delays packets by varying amounts. A distant line delays them all alike. */
private const val ERRATIC_MS = 30.0

/** Under the first, a signal is weak. Under the second it is so poor that it needs no comparison with a better one. */
private const val WEAK_DBM = -70
private const val POOR_DBM = -77

/** No look-up comes back from beyond the router as quickly as this, except over fibre. */
private const val OWN_ANSWER_MS = 6.0

/** An answer as quick as this has crossed a healthy Wi-Fi. */
private const val PROMPT_MS = 12.0

internal fun Stay.slowWifi(): Answer.SlowWifi? {
    if (session.network != NetworkType.NETWORK_TYPE_WIFI) return null
    val spell =
        Spell.of(nearest, freshFromMs)?.takeIf { spell -> spell.isSlow(0.65) { it.ms >= SLOW_MS } } ?: return null
    return SlowSpell(spell, nearest, router).explain()
}

/** A [spell] in which the nearest [servers] are slow, with the [router]'s answers during the whole stay. */
private class SlowSpell(val spell: Spell, val servers: List<Sample>, val router: List<Sample>) {
    private val floorMs = servers.map { it.ms }.percentile(0.05)
    private val routerNow = router.filter { it.timeMs >= spell.startMs }
    private val routerMs = routerNow.typicalMs()
    private val answer = Answer.SlowWifi(spell.basis, spell.typicalMs, routerMs)

    fun explain(): Answer.SlowWifi? {
        val prompt = routerNow.count { it.ms < PROMPT_MS }
        if (prompt >= 2 && prompt >= 0.08 * routerNow.size) return null
        return bySignal() ?: byHandshakes() ?: byCache() ?: wifiOrLine()
    }

    private fun bySignal(): Answer.SlowWifi? {
        val signalDbm = spell.samples.mapNotNull { it.signalDbm?.toDouble() }.ifEmpty { return null }.median().toInt()
        if (signalDbm >= WEAK_DBM) return null
        val (weak, strong) = servers.partition { (it.signalDbm ?: 0) < WEAK_DBM }
        val strongMs = strong.typicalMs()
        val asWeakBeforeMs = weak.filter { it.timeMs < spell.startMs && (it.signalDbm ?: 0) <= signalDbm }.typicalMs()
        val isToBlame = when {
            asWeakBeforeMs != null && isMuchQuicker(asWeakBeforeMs) -> false
            strongMs != null -> isMuchQuicker(strongMs)
            else -> signalDbm < POOR_DBM && spell.typicalMs - floorMs >= ERRATIC_MS
        }
        return answer.copy(weakSignalDbm = signalDbm, betterMs = strongMs).takeIf { isToBlame }
    }

    /** A router that offers encrypted DNS answers its handshakes itself, so they time the Wi-Fi alone. */
    private fun byHandshakes() = routerNow.filter { it.source.isHandshake }.typicalMs()
        ?.takeIf { it >= ERRATIC_MS }?.let { answer.copy(routerMs = it) }

    /** While the servers were quick, the router answered some look-ups from its cache. Now those are slow too. */
    private fun byCache(): Answer.SlowWifi? {
        val byMinute = servers.groupBy { it.timeMs / MINUTE_MS }
        val (calm, slow) = byMinute.keys.partition { minute ->
            isMuchQuicker(byMinute.getValue(minute).map { it.ms }.median())
        }
        val answers = router.groupBy({ it.timeMs / MINUTE_MS }, { it.ms })
        val calmAnswers = calm.flatMap { answers[it].orEmpty() }.ifEmpty { return null }
        val ownMs = calmAnswers.percentile(0.03)
        if (ownMs > minOf(OWN_ANSWER_MS, 0.5 * floorMs)) return null
        val slowAnswers = slow.filter { it >= (spell.startMs - HOUR_MS) / MINUTE_MS }.flatMap { answers[it].orEmpty() }
        fun List<Double>.countOwn() = count { it <= ownMs + 3 }
        val expected = slowAnswers.size * calmAnswers.countOwn().toDouble() / calmAnswers.size
        val betterMs = calm.flatMap(byMinute::getValue).typicalMs()
        return answer.copy(betterMs = betterMs).takeIf { expected >= 8 && slowAnswers.countOwn() <= expected / 8 }
    }

    /** Even the router's quicker answers are slow, so the trouble is this network's, and no app's. */
    private fun wifiOrLine() = answer.copy(mayBeTheLine = true).takeIf {
        spell.typicalMs >= 100 && routerMs != null && !isMuchQuicker(routerMs) &&
            routerNow.map { it.ms }.percentile(0.25) >= 40
    }

    private fun isMuchQuicker(ms: Double) = ms <= spell.typicalMs / 2
}

private val Sample.signalDbm get() = source.session.signal_dbm
