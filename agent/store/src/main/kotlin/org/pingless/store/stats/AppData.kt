package org.pingless.store.stats

import org.pingless.store.DataUse

/** The bytes that one app sent and received. A null [app] stands for the flows whose owner is unknown. */
data class AppData(val app: String?, val bytesUp: Long, val bytesDown: Long) {
    val bytes get() = bytesUp + bytesDown
}

/** The apps that used any data, the greediest first. */
fun List<DataUse>.byApp(): List<AppData> = groupBy { it.app }
    .map { (app, own) -> AppData(app, own.sumOf { it.bytesUp }, own.sumOf { it.bytesDown }) }
    .filter { it.bytes > 0 }.sortedWith(compareBy({ -it.bytes }, { it.app }))
