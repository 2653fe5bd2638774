package org.pingless.measure

import org.pingless.relay.api.Busyness
import org.pingless.relay.api.LinkLoad
import org.pingless.schema.Flag
import org.pingless.schema.Load
import org.pingless.schema.LoadDirection

/** What was known when an attempt began. [name] is what DNS had said of the server's address by then. */
internal class AttemptStart(
    val timeMs: Long,
    val deviceState: DeviceState,
    val owner: Owner?,
    val name: KnownName?,
    val isOnLink: Boolean,
    val load: LinkLoad?,
) {
    /** The flags that the attempt's circumstances give it, if it ended at [end]. */
    fun flagsUntil(end: DeviceState) = deviceState.flagsUntil(end) + setOfNotNull(Flag.FLAG_ON_LINK.takeIf { isOnLink })
}

/** Marks an attempt with the load of the busier direction at its [start]. */
internal fun Measurement.withLoad(start: AttemptStart): Measurement {
    val (download, upload) = start.load ?: return this
    return copy(
        load = when (maxOf(download, upload)) {
            Busyness.IDLE -> return copy(load = Load.LOAD_IDLE)
            Busyness.LIGHT -> Load.LOAD_LIGHT
            Busyness.HEAVY -> Load.LOAD_HEAVY
        },
        loadDirection = when {
            download > upload -> LoadDirection.LOAD_DIRECTION_DOWNLOAD
            upload > download -> LoadDirection.LOAD_DIRECTION_UPLOAD
            else -> LoadDirection.LOAD_DIRECTION_BOTH
        },
    )
}
