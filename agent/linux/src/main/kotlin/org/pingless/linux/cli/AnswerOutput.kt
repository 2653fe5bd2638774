package org.pingless.linux.cli

import com.squareup.moshi.JsonWriter
import org.pingless.store.answers.Answer
import org.pingless.store.answers.Explanation
import org.pingless.store.answers.Wording
import org.pingless.store.word
import java.time.Instant

/** One paragraph for each answer. */
internal fun answersText(answers: List<Answer>): String = answers.joinToString("\n\n") { answer ->
    with(answer.inWords()) { listOf("$title.", evidence, "Try this: $advice") }.joinToString("\n  ") { it.inert() }
}

internal fun answersJson(answers: List<Answer>) = jsonArray(answers) { answer ->
    writeFigures(answer)
    name("basis_samples").value(answer.basis.samples)
    name("last_seen").value(Instant.ofEpochSecond(answer.basis.lastSeenMs / 1000).toString())
    val (title, evidence, advice) = answer.inWords()
    name("title").value(title)
    name("evidence").value(evidence)
    name("advice").value(advice)
}

/** A terminal breaks lines anywhere, and a search for "20 ms" should find it. So all spaces are plain ones. */
private fun Answer.inWords() = with(Wording(isAndroid = false).explain(this)) {
    Explanation(title, evidence.replace('\u00A0', ' '), advice.replace('\u00A0', ' '))
}

private fun JsonWriter.writeFigures(answer: Answer) {
    when (answer) {
        is Answer.SlowWifi -> {
            name("answer").value(if (answer.mayBeTheLine) "wifi_or_line" else "wifi")
            name("servers_ms").value(answer.serversMs)
            name("router_ms").value(answer.routerMs)
            name("better_ms").value(answer.betterMs)
        }

        is Answer.SlowDns -> {
            name("answer").value("dns")
            name("dns_ms").value(answer.lookUpMs)
            name("servers_ms").value(answer.serversMs)
            name("inferred").value(answer.isInferred)
        }

        is Answer.Lag -> {
            name("answer").value("load")
            writeUnderLoad(answer.delay)
        }

        is Answer.SlowApps -> {
            name("answer").value("app")
            name("apps").objects(answer.apps) {
                name("app").value(it.name)
                name("servers_ms").value(it.serversMs)
                name("earlier_ms").value(it.earlierMs)
                name("other_network").value(it.elsewhere?.first?.word)
                name("other_network_ms").value(it.elsewhere?.second)
            }
            name("others_ms").value(answer.othersMs)
        }
    }
}
