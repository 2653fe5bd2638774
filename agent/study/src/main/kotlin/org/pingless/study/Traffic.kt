package org.pingless.study

import org.pingless.store.Store

private const val DAY_MS = 86_400_000L

/** Bytes sent and received. They include an allowance for TLS, TCP and IP, which the agent cannot see. */
data class OwnBytes(val metered: Long, val unmetered: Long)

/** The agent's own traffic with a study, from the UTC day of [sinceMs] on. */
fun Store.ownBytes(sinceMs: Long = 0): OwnBytes {
    val days = StudyTables(this).read { trafficQueries.since(Math.floorDiv(sinceMs, DAY_MS)).executeAsList() }
    return OwnBytes(days.sumOf { it.metered }, days.sumOf { it.unmetered })
}

internal fun StudyTables.countTraffic(timeMs: Long, bytes: Long, isMetered: Boolean) {
    val day = Math.floorDiv(timeMs, DAY_MS)
    write {
        trafficQueries.addDay(day)
        trafficQueries.add(if (isMetered) bytes else 0, if (isMetered) 0 else bytes, day)
    }
}
