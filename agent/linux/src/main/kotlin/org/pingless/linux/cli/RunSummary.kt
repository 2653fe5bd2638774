package org.pingless.linux.cli

import org.pingless.measure.Measurement
import org.pingless.schema.Kind
import org.pingless.store.stats.Tally
import org.pingless.store.stats.withSamplesOnly

/** The per-app table at the end of a run. However long the run, it holds at most 41 MB. For one thread at a time. */
internal class RunSummary(private val appLimit: Int = 100, private val sampleLimit: Int = 10_000) {
    private inner class Figures {
        val tcp = Tally(sampleLimit)
        val tls = Tally(sampleLimit)
        val quic = Tally(sampleLimit)
        val dns = Tally(sampleLimit)
        val stun = Tally(sampleLimit)
    }

    private val apps = HashMap<String?, Figures>()

    fun add(record: Measurement) {
        val app = record.app?.name
        val figures = apps.getOrPut(if (app in apps || apps.size < appLimit) app else "(others)") { Figures() }
        when (record.kind) {
            Kind.KIND_TCP -> figures.tcp.add(record)
            Kind.KIND_QUIC -> figures.quic.add(record)
            Kind.KIND_DNS -> figures.dns.add(record)
            Kind.KIND_STUN -> figures.stun.add(record)
            else -> Unit
        }
        if (record.kind == Kind.KIND_TCP && record.tlsHandshakeUs != null) {
            figures.tls.add(record.withSamplesOnly().tlsHandshakeUs, failed = false)
        }
    }

    fun render(): String {
        if (apps.isEmpty()) return "No connections or DNS queries were seen."
        val busiestFirst = apps.toList().sortedWith(compareBy({ -it.second.tcp.attempts }, { it.first }))
        val columns = buildMap<String, Figures.() -> Any?> {
            put("connects") { tcp.attempts }
            put("failures") { tcp.failures }
            put("median ms") { tcp.cell(0.5) }
            put("p95 ms") { tcp.cell(0.95) }
            put("DNS queries") { dns.attempts }
            put("DNS median ms") { dns.cell(0.5) }
            if (apps.values.any { it.tls.attempts > 0 }) put("TLS median ms") { tls.cell(0.5) }
            if (apps.values.any { it.quic.attempts > 0 }) {
                put("QUIC attempts") { quic.attempts }
                put("QUIC median ms") { quic.cell(0.5) }
            }
            if (apps.values.any { it.stun.attempts > 0 }) {
                put("STUN requests") { stun.attempts }
                put("STUN median ms") { stun.cell(0.5) }
            }
        }
        return textTable(
            listOf("app") + columns.keys,
            busiestFirst.map { (app, figures) -> listOf(app) + columns.values.map { figures.it() } },
        )
    }
}
