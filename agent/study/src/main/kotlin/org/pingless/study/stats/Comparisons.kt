package org.pingless.study.stats

import org.pingless.schema.GetPublishedResponse
import org.pingless.schema.Isp
import org.pingless.schema.PublishedGroup
import org.pingless.study.PAGE_ROWS
import org.pingless.study.Store
import org.pingless.study.Tally

/** The median of this device's own [samples] of TCP connects, for the app and on the ISP of [others]. */
data class Comparison(val others: PublishedGroup, val medianMs: Double, val samples: Long)

/** Matches all stored records with what a study has published, here on the device. The most samples come first. */
fun Store.compareWith(published: GetPublishedResponse): List<Comparison> {
    if (published.groups.isEmpty()) return emptyList()
    val byName = published.groups.associateBy { Triple(it.app, it.isp, it.country) }
    val byNumber = published.groups.flatMap { group ->
        group.asns.map { asn -> Triple(group.app, asn, group.country) to group }
    }.toMap()
    val isps = HashMap<Long, Isp>()
    val tallies = HashMap<PublishedGroup, Tally>()
    var after = 0L
    do {
        checkCancelled()
        val page = read { statsQueries.attempts(after, PAGE_ROWS, ::Attempt).executeAsList() }
        for (row in page) {
            val timeUs = row.rttUs?.takeIf { row.isTcp } ?: continue
            val isp = isps.getOrPut(row.session) { read { session(row.session) }.isp ?: Isp() }
            // As the server names a network that has only a number.
            val name = isp.name.ifEmpty { "AS${isp.asn}" }
            val app = row.app ?: continue
            val group = byNumber[Triple(app, isp.asn, isp.country)]
                ?: byName[Triple(app, name, isp.country)]
                ?: continue
            tallies.getOrPut(group, ::Tally).add(timeUs, failed = false)
        }
        after = page.lastOrNull()?.id ?: after
    } while (page.size.toLong() == PAGE_ROWS)
    return tallies.mapNotNull { (group, own) -> own.percentileMs(0.5)?.let { Comparison(group, it, own.samples) } }
        .sortedWith(compareBy({ -it.samples }, { it.others.app }, { it.others.isp }))
}
