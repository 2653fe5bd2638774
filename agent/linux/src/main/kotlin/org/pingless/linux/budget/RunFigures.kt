package org.pingless.linux.budget

import org.pingless.measure.DNS_PORT
import org.pingless.measure.Measurement
import org.pingless.measure.isToResolver
import org.pingless.schema.Kind
import org.pingless.schema.Load
import org.pingless.schema.Outcome
import org.pingless.store.addressText
import org.pingless.store.stats.Tally
import org.pingless.store.stats.withSamplesOnly

/** The stages of reaching a server that have a time. */
internal enum class Stage(val key: String, val title: String) {
    CONNECT("connect", "connect"),
    TLS("tls", "TLS"),
    DNS("dns", "DNS"),
}

/** What a command's attempts to some destinations came to. */
internal class Figures {
    private val tallies = Stage.entries.associateWith { Tally() }
    private var established = 0L

    operator fun get(stage: Stage) = tallies.getValue(stage)

    val isEmpty get() = tallies.values.all { it.attempts == 0L }

    /** An attempt that the command gave up, as the loser of a race between IPv6 and IPv4, is no new connection. */
    val connections get() = established + this[Stage.CONNECT].failures

    val failures get() = tallies.values.sumOf { it.failures }

    fun add(record: Measurement) {
        // The command waited just as long if its own traffic had filled the link, so those times count here.
        val usable = record.copy(load = Load.LOAD_UNSPECIFIED).withSamplesOnly()
        if (record.kind == Kind.KIND_DNS) return this[Stage.DNS].add(usable)
        this[Stage.CONNECT].add(usable)
        if (record.outcome == Outcome.OUTCOME_OK) established++
        if (record.tlsHandshakeUs != null) this[Stage.TLS].add(usable.tlsHandshakeUs, failed = false)
    }
}

/** The figures of one or more runs, overall and for each destination. For one thread at a time. */
internal class RunFigures {
    val overall = Figures()
    val byDestination = sortedMapOf<String, Figures>()

    fun add(record: Measurement) {
        if (!record.isLookUpOrConnection) return
        overall.add(record)
        record.destination?.let { byDestination.getOrPut(it, ::Figures).add(record) }
    }
}

/** The connection that carries look-ups is the resolver's business, and its cost is not the app's to cut. */
internal val Measurement.isLookUpOrConnection
    get() = when (kind) {
        Kind.KIND_DNS -> true
        Kind.KIND_TCP, Kind.KIND_QUIC -> !isToResolver && port != DNS_PORT
        else -> false
    }

/** The domain, or the address of a connection that has none. An encrypted look-up has neither. */
internal val Measurement.destination get() = domain ?: addressText(address).takeIf { kind != Kind.KIND_DNS }
