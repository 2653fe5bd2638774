package org.pingless.study

import org.pingless.schema.IdentifyNetworkResponse
import org.pingless.schema.Isp
import org.pingless.schema.Session
import org.pingless.study.sql.Database

/** What the study's server calls a network. Show [attribution] wherever [isp] is shown. */
data class NetworkName(val isp: Isp?, val attribution: String)

internal fun Database.networkName(tag: String): NetworkName? = networkQueries.byTag(tag).executeAsOneOrNull()
    ?.let(IdentifyNetworkResponse.ADAPTER::decode)?.run { NetworkName(isp, attribution) }

/** Names the sessions on that network so far. Later ones get the name as they are stored. */
internal fun Database.nameNetwork(tag: String, answer: IdentifyNetworkResponse): NetworkName {
    // Every batch repeats these, so a server cannot be allowed to make them large.
    val isp = answer.isp?.let { Isp(it.asn, it.name.cutTo(255), it.country.cutTo(2)) }
    val attribution = answer.attribution.cutTo(1000)
    networkQueries.add(tag, IdentifyNetworkResponse(isp, attribution).encode())
    networkQueries.trim()
    for (row in networkQueries.sessionsOn(tag).executeAsList()) {
        val facts = Session.ADAPTER.decode(row.facts)
        if (facts.isp == null) networkQueries.setSessionFacts(facts.copy(isp = isp).encode(), row.id)
    }
    return NetworkName(isp, attribution)
}

private fun String.cutTo(length: Int) = take(length).trimEnd(Char::isHighSurrogate)
