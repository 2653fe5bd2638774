package org.pingless.measure

import org.pingless.schema.Flag

/** What was known when an attempt began. [name] is what DNS had said of the server's address by then. */
internal class AttemptStart(
    val timeMs: Long,
    val deviceState: DeviceState,
    val owner: Owner?,
    val name: KnownName?,
    private val isOnLink: Boolean,
) {
    /** The flags that the attempt's circumstances give it, if it ended at [end]. */
    fun flagsUntil(end: DeviceState) = deviceState.flagsUntil(end) + setOfNotNull(Flag.FLAG_ON_LINK.takeIf { isOnLink })
}
