package org.pingless.store.stats

import org.pingless.measure.Measurement
import org.pingless.measure.bits
import org.pingless.measure.isToResolver
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.Session

/**
 * A record with the network that it was made on.
 *
 * @property attachment is the same for all records from joining a network until leaving it, if the host says so.
 */
class Observation(val record: Measurement, val session: Session, internal val attachment: String? = null) {
    /** The round trip, if it is usable, whatever the load was. */
    val rttMs: Double? = record.rttUs?.takeIf { isRttUsable(record.flags.bits) }?.div(1000.0)

    internal val isHandshake get() = record.kind == Kind.KIND_TCP || record.kind == Kind.KIND_QUIC
    internal val isConnection get() = isHandshake && !record.isToResolver
    internal val isLookUp get() = record.kind == Kind.KIND_DNS
    internal val wokeRadio get() = Flag.FLAG_RADIO_WAKE_UP in record.flags

    /** Equal for connections that went the same way to the same server. A proxy may answer for TCP and not for QUIC. */
    internal val destination: Any get() = record.kind to (record.domain ?: record.address)
}
