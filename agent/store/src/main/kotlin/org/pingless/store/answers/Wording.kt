package org.pingless.store.answers

import org.pingless.schema.LoadDirection
import org.pingless.schema.NetworkType
import kotlin.math.roundToLong

/** An [Answer] in plain words: what is wrong, how that is known, and one thing to try. */
data class Explanation(val title: String, val evidence: String, val advice: String)

/**
 * Words answers for both hosts, so that they say the same.
 *
 * @param isAndroid chooses advice that names Android's settings.
 * @param appLabel gives the name under which the user knows an app.
 */
class Wording(private val isAndroid: Boolean, private val appLabel: (String) -> String = { it }) {
    fun explain(answer: Answer): Explanation = when (answer) {
        is Answer.SlowWifi -> if (answer.mayBeTheLine) wifiOrLine(answer) else wifi(answer)
        is Answer.SlowDns -> dns(answer)
        is Answer.Lag -> lag(answer)
        is Answer.SlowApps -> apps(answer)
    }

    private fun wifi(answer: Answer.SlowWifi) = with(answer) {
        val servers = "Even the nearest servers take ${ms(serversMs)} to answer"
        if (weakSignalDbm != null) {
            Explanation(
                "Your Wi-Fi is slow",
                sentences(
                    "$servers, and the signal is weak ($weakSignalDbm dBm).",
                    betterMs?.let { "With a better signal they took ${ms(it)}." },
                ),
                "Move closer to the router.",
            )
        } else {
            Explanation(
                "Your Wi-Fi is slow",
                sentences(
                    "$servers${betterMs?.let { ", up from ${ms(it)}" }.orEmpty()}.",
                    routerMs?.let { "Your own router takes ${ms(it)}, so the delay begins between it and you." },
                ),
                "Switch to the router’s 5\u00A0GHz network if it has one, which is less crowded.",
            )
        }
    }

    private fun wifiOrLine(answer: Answer.SlowWifi) = Explanation(
        "Your Wi-Fi is slow, or the internet line behind it",
        sentences(
            "Even the nearest servers take ${ms(answer.serversMs)} to answer.",
            answer.routerMs?.let { "Your own router takes ${ms(it)}, so no app is to blame." },
        ),
        "Use it next to the router for a few minutes. If that does not help, it is probably the line.",
    )

    private fun dns(answer: Answer.SlowDns) = Explanation(
        "Your DNS is slow",
        sentences(
            "Before an app connects, it asks DNS for the server’s address.",
            answer.lookUpMs?.let { "That takes ${if (answer.isInferred) "about " else ""}${ms(it)} here," }
                ?: "Most of those questions go unanswered at first,",
            "although nearby servers answer in ${ms(answer.serversMs)}.",
        ),
        when {
            !isAndroid -> "Choose another DNS server in your network settings, such as 9.9.9.9 or 1.1.1.1."
            answer.isChosen -> "In Android’s settings, set Private DNS to Automatic, or to another provider."
            else -> "In Android’s settings, set Private DNS to a provider that you trust, such as dns.quad9.net."
        },
    )

    private fun lag(answer: Answer.Lag) = with(answer.delay) {
        val (transfers, doing) = when (direction) {
            LoadDirection.LOAD_DIRECTION_DOWNLOAD -> "downloads" to "downloads"
            LoadDirection.LOAD_DIRECTION_UPLOAD -> "uploads" to "uploads"
            else -> "large transfers" to "sends and receives a lot"
        }
        Explanation(
            "Your connection lags during $transfers",
            "Servers answer in ${ms(idleMs)} when the connection is quiet, but in ${ms(loadedMs)} while this " +
                "${if (isAndroid) "phone" else "computer"} $doing. Calls and games then wait in the same queue.",
            when (network) {
                NetworkType.NETWORK_TYPE_CELLULAR -> "Pause $transfers during calls and games."
                else -> "In your router’s settings, switch on Smart Queue Management. It may be called SQM or QoS."
            },
        )
    }

    private fun apps(answer: Answer.SlowApps): Explanation {
        val worst = answer.apps.first()
        val name = appLabel(worst.name)
        val whose = if (answer.apps.size == 1) "They" else "Those of $name"
        val there = worst.elsewhere?.takeIf { worst.earlierMs == null }
        return Explanation(
            "Only the servers of ${answer.apps.joinToString(" and ") { appLabel(it.name) }} are slow",
            sentences(
                "They take ${answer.apps.joinToString(" and ") { ms(it.serversMs) }} to answer, while other apps’ " +
                    "take ${ms(answer.othersMs)}.",
                worst.earlierMs?.let { "$whose took ${ms(it)} earlier." },
                there?.let { (network, timeMs) -> "$whose take ${ms(timeMs)} on ${network.inWords}." },
            ),
            when {
                worst.earlierMs != null -> "Try $name again later. Nothing on your side needs to change."
                there != null -> "Use $name on ${there.first.inWords}, which has a better way to its servers."
                else -> "They may be far away. If $name lets you choose a region or server, choose a nearer one."
            },
        )
    }
}

private val NetworkType.inWords
    get() = when (this) {
        NetworkType.NETWORK_TYPE_WIFI -> "Wi-Fi"
        NetworkType.NETWORK_TYPE_CELLULAR -> "mobile data"
        NetworkType.NETWORK_TYPE_ETHERNET -> "a cable"
        NetworkType.NETWORK_TYPE_OTHER, NetworkType.NETWORK_TYPE_UNSPECIFIED -> "your other network"
    }

private fun ms(timeMs: Double) = "${maxOf(1, timeMs.roundToLong())}\u00A0ms"

private fun sentences(vararg parts: String?) = parts.filterNotNull().joinToString(" ")
