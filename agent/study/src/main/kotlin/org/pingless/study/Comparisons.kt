package org.pingless.study

import org.pingless.schema.GetPublishedResponse
import org.pingless.schema.PublishedGroup
import org.pingless.store.Store
import org.pingless.store.tallyConnects

/** The median of this device's own [samples] of TCP connects, for the app and on the ISP of [others]. */
data class Comparison(val others: PublishedGroup, val medianMs: Double, val samples: Long)

/** Matches all stored records with what a study has published, here on the device. The most samples come first. */
fun Store.compareWith(published: GetPublishedResponse): List<Comparison> {
    if (published.groups.isEmpty()) return emptyList()
    val byName = published.groups.associateBy { Triple(it.app, it.isp, it.country) }
    val byNumber = published.groups.flatMap { group ->
        group.asns.map { asn -> Triple(group.app, asn, group.country) to group }
    }.toMap()
    val tallies = tallyConnects { app, isp ->
        // As the server names a network that has only a number.
        val name = isp.name.ifEmpty { "AS${isp.asn}" }
        byNumber[Triple(app, isp.asn, isp.country)] ?: byName[Triple(app, name, isp.country)]
    }
    return tallies.mapNotNull { (group, own) -> own.percentileMs(0.5)?.let { Comparison(group, it, own.samples) } }
        .sortedWith(compareBy({ -it.samples }, { it.others.app }, { it.others.isp }))
}
