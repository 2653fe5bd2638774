package org.pingless.measure

import org.pingless.relay.api.FlowCounts
import org.pingless.relay.api.FlowObserver
import org.pingless.relay.api.FlowPath
import org.pingless.schema.Kind
import org.pingless.schema.LoadDirection
import org.pingless.schema.TlsVersion
import java.util.EnumSet
import java.util.concurrent.atomic.AtomicLong
import kotlin.random.Random

/** Joins the relay's counts of one flow to what the measuring thread has learnt of it. */
internal open class FlowTracker(val path: FlowPath, val isTcp: Boolean, protected val offer: (Event) -> Boolean) :
    FlowObserver {
    private val id = lastId.incrementAndGet()

    /** The measuring thread sets these two. [attempt] is the record of the flow's handshake, if it got one. */
    @Volatile var start: AttemptStart? = null

    @Volatile var attempt: Measurement? = null

    /** These belong to the measuring thread. */
    var reported: FlowCounts? = null
    val recordedTransfers: MutableSet<LoadDirection> = EnumSet.noneOf(LoadDirection::class.java)

    override fun carried(counts: FlowCounts) {
        if (!(isTcp && path.isDns)) offer(Event.Carried(this, counts))
    }

    /** Null until the flow's owner has been looked for. Any thread may call. */
    fun describe(counts: FlowCounts): Flow? {
        val start = start?.takeUnless { isTcp && path.isDns } ?: return null
        val attempt = attempt
        return Flow(
            id = id,
            timeMs = start.timeMs,
            lastMs = wallClockMs(counts.lastNanos),
            protocol = when {
                isTcp -> FlowProtocol.TCP
                attempt?.kind == Kind.KIND_QUIC -> FlowProtocol.QUIC
                else -> FlowProtocol.UDP
            },
            app = attempt?.app ?: start.owner?.app,
            domain = attempt?.domain ?: start.name?.domain,
            address = path.server.address,
            port = path.server.port,
            isOnLink = start.isOnLink,
            bytesUp = counts.bytesUp,
            bytesDown = counts.bytesDown,
            upload = counts.upload,
            download = counts.download,
            rttUs = attempt?.rttUs,
            tlsVersion = attempt?.tlsVersion ?: TlsVersion.TLS_VERSION_UNSPECIFIED,
            isOver = counts.isOver,
        )
    }

    private companion object {
        /** It starts at random, since several processes may share a store. */
        val lastId = AtomicLong(Random.nextLong(1 shl 22))
    }
}

/** The wall clock's time at an earlier reading of [System.nanoTime]. */
internal fun wallClockMs(nanos: Long) = System.currentTimeMillis() - (System.nanoTime() - nanos) / 1_000_000
