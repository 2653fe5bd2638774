package org.pingless.linux.cli

import org.pingless.measure.Measurement
import org.pingless.schema.Kind
import org.pingless.study.Tally

/** The per-app table at the end of a run. However long the run, it holds at most 17 MB. For one thread at a time. */
internal class RunSummary(private val appLimit: Int = 100, private val sampleLimit: Int = 10_000) {
    private inner class Figures {
        val tcp = Tally(sampleLimit)
        val dns = Tally(sampleLimit)
    }

    private val apps = HashMap<String?, Figures>()

    fun add(record: Measurement) {
        if (record.kind != Kind.KIND_TCP && record.kind != Kind.KIND_DNS) return
        val app = record.app?.name
        val figures = apps.getOrPut(if (app in apps || apps.size < appLimit) app else "(others)") { Figures() }
        (if (record.kind == Kind.KIND_TCP) figures.tcp else figures.dns).add(record)
    }

    fun render(): String {
        if (apps.isEmpty()) return "No connections or DNS queries were seen."
        val busiestFirst = apps.toList().sortedWith(compareBy({ -it.second.tcp.attempts }, { it.first }))
        return textTable(
            listOf("app", "connects", "failures", "median ms", "p95 ms", "DNS queries", "DNS median ms"),
            busiestFirst.map { (app, figures) ->
                with(figures) {
                    listOf(app, tcp.attempts, tcp.failures, tcp.cell(0.5), tcp.cell(0.95), dns.attempts, dns.cell(0.5))
                }
            },
        )
    }
}
