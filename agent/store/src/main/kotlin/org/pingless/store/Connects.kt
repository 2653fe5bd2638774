package org.pingless.store

import org.pingless.schema.Isp
import org.pingless.store.sql.PAGE_ROWS
import org.pingless.store.stats.Attempt
import org.pingless.store.stats.Tally
import org.pingless.store.stats.session

/** Tallies the usable TCP connect times of all stored records, in the groups that [groupOf] gives. Null skips one. */
fun <G : Any> Store.tallyConnects(groupOf: (app: String, isp: Isp) -> G?): Map<G, Tally> {
    val isps = HashMap<Long, Isp>()
    val tallies = HashMap<G, Tally>()
    var after = 0L
    do {
        checkCancelled()
        val page = read { statsQueries.attempts(after, PAGE_ROWS, ::Attempt).executeAsList() }
        for (row in page) {
            val timeUs = row.rttUs?.takeIf { row.isTcp } ?: continue
            val isp = isps.getOrPut(row.session) { read { session(row.session) }.isp ?: Isp() }
            val group = row.app?.let { groupOf(it, isp) } ?: continue
            tallies.getOrPut(group, ::Tally).add(timeUs, failed = false)
        }
        after = page.lastOrNull()?.id ?: after
    } while (page.size.toLong() == PAGE_ROWS)
    return tallies
}
