package org.pingless.store.answers

import org.pingless.measure.bits
import org.pingless.measure.isLan
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.ResolverScope
import org.pingless.store.stats.Observation
import org.pingless.store.stats.isFailure
import org.pingless.store.stats.isHeadline

/**
 * The records of the network that the device is on, newest first, sorted into the samples that the rules need.
 * A café's trouble says nothing about home, so the records from [elsewhere] serve only for comparison.
 */
internal class Stay(val records: List<Observation>, val elsewhere: List<Observation>, val nowMs: Long) {
    val session = records.first().session

    /** A trouble that has not been seen since then may well be over. */
    val freshFromMs = nowMs - 3 * HOUR_MS

    /** A phone knows its signal only while its screen is on. At other times its radio dozes, and nobody is waiting. */
    private val inUse = run {
        val knowsSignal = (records + elsewhere).any { it.hasSignal && it.session.network == session.network }
        records.filter { it.hasSignal || !knowsSignal }
    }

    /** Round trips to servers on the internet. */
    val connections = inUse.serverTimes()

    /** Look-ups that were answered at once, or lost. One that had to be repeated counts as lost. */
    val lookUps = inUse.filter { it.isLookUp && it.showsNetwork }.mapNotNull {
        val isLost = Flag.FLAG_RETRANSMITTED in it.record.flags ||
            (it.record.outcome == Outcome.OUTCOME_TIMEOUT && isFailure(it.record.outcome, it.record.flags.bits))
        (if (isLost) Double.POSITIVE_INFINITY else it.rttMs)?.let { ms -> Sample(it, ms) }
    }

    /** Round trips to a resolver on the link. One on the device itself has that scope too, but crosses no link. */
    val router = inUse.filter {
        it.showsNetwork && it.record.resolverScope == ResolverScope.RESOLVER_SCOPE_LINK &&
            !it.record.address.isLoopbackAddress
    }.roundTrips()

    /**
     * The third of [connections] that went to the nearest servers, whose time is mostly the device's own access to the
     * internet. A server's quickest time gives its distance, whatever the network added to the others.
     */
    val nearest: List<Sample> = run {
        val leastMs = connections.groupBy { it.source.destination }.mapValues { (_, own) -> own.minOf { it.ms } }
        val distances = connections.map { leastMs.getValue(it.source.destination) }
        val limitMs = distances.sorted().getOrElse(distances.size / 3) { 0.0 }
        connections.filterIndexed { index, _ -> distances[index] <= limitMs }
    }

    companion object {
        /** Null if there is no record of that network. Records from the future are left by a clock that was set back. */
        fun of(newestFirst: List<Observation>, nowMs: Long, attachment: String?): Stay? {
            val past = newestFirst.dropWhile { it.record.timeMs > nowMs + MINUTE_MS }
            val own = (
                if (attachment ==
                    null
                ) {
                    past.sinceLastMove()
                } else {
                    past.filter { it.attachment == attachment }
                }
                ).toSet()
            return if (own.isEmpty()) null else Stay(own.toList(), past - own, nowMs)
        }
    }
}

/** Each run of the Linux agent is an attachment of its own. Runs are on one network until something shows otherwise. */
private fun List<Observation>.sinceLastMove(): List<Observation> {
    val newest = firstOrNull()?.session ?: return this
    val resolvers = filter {
        it.isLookUp
    }.groupBy({ it.attachment }, { it.record.address }).mapValues { it.value.toSet() }
    val current = resolvers.values.firstOrNull().orEmpty()
    return takeWhile {
        val isps = setOfNotNull(it.session.isp, newest.isp)
        it.session.network == newest.network && isps.size <= 1 &&
            resolvers[it.attachment]?.any(current::contains) != false
    }
}

private val Observation.hasSignal get() = session.signal_dbm != null

/** False if the time also holds the device's own queue, or its radio's wake-up. */
private val Observation.showsNetwork get() = isHeadline(record.load.value) && !wokeRadio

private fun List<Observation>.roundTrips() = mapNotNull { it.rttMs?.let { ms -> Sample(it, ms) } }

/**
 * The round trips to servers on the internet. Some networks have a proxy that accepts TCP connections in the server's
 * place. There the first byte of TLS stands in, since it does come from the server.
 */
internal fun List<Observation>.serverTimes(): List<Sample> {
    val toServers = filter {
        it.isConnection && it.showsNetwork && Flag.FLAG_ON_LINK !in it.record.flags && !it.record.address.isLan
    }.roundTrips()
    val (tcp, quic) = toServers.partition { it.source.record.kind == Kind.KIND_TCP }
    val firstBytes = tcp.mapNotNull {
        it.source.record.tlsFirstByteUs?.let { us -> it to Sample(it.source, us / 1000.0) }
    }
    val hasProxy =
        2 * firstBytes.count { (connect, firstByte) -> firstByte.ms > 1.25 * connect.ms + 10 } > firstBytes.size
    return if (hasProxy) (firstBytes.map { it.second } + quic).sortedByDescending { it.timeMs } else toServers
}
