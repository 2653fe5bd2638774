package org.pingless.android.tunnel

import android.net.ConnectivityManager
import android.os.Process
import org.pingless.android.network.CurrentNetwork
import org.pingless.android.network.Link
import org.pingless.android.network.endsSession
import org.pingless.android.network.sessionOn
import org.pingless.android.network.steadySignal
import org.pingless.android.owners.AndroidDevice
import org.pingless.android.owners.AppNames
import org.pingless.measure.Flow
import org.pingless.measure.FlowProgress
import org.pingless.measure.Measurement
import org.pingless.measure.MeasurementSink
import org.pingless.measure.Recorder
import org.pingless.schema.Session
import org.pingless.store.DeviceClock
import org.pingless.store.RecordWriter
import java.net.InetAddress
import java.util.TimeZone
import java.util.concurrent.CompletableFuture

/** Turns one relay's events into stored records, each in the session of the network that it was measured on. */
internal class Recording(
    firstNetwork: CurrentNetwork?,
    newWriter: (Session?, networkKey: String?) -> RecordWriter,
    private val clock: DeviceClock,
    connectivity: ConnectivityManager,
    names: AppNames,
) : MeasurementSink,
    AutoCloseable {
    /** Null while nothing is recorded. */
    @Volatile private var network = firstNetwork?.takeIf { it.isValidated }
    private var session = network?.let { sessionOn(it, utcOffsetMin()) }
    private var lastSignalDbm = session?.signal_dbm
    private val writer = newWriter(session, network?.key)

    @Volatile private var resolvers = emptyList<InetAddress>()

    @Volatile var exclusions = Exclusions()

    private val device = AndroidDevice(connectivity, names, clock) { network?.link ?: Link() }

    /** Apps wait for this thread to name a socket's owner, so it runs ahead of ordinary work, but after the relay. */
    val recorder = Recorder(
        ExcludingDevice(device) { exclusions },
        this,
        onThreadStart = { Process.setThreadPriority(Process.THREAD_PRIORITY_FOREGROUND) },
    )

    /** The ends of its two threads. Before [close], one completes only if its thread has died. */
    val threadEnds get() = listOf(recorder.stopped, writer.stopped)

    init {
        recorder.onNetwork(network?.isCellular == true)
    }

    /**
     * Follows the network. Records are made only while [now] is measurable through [vpn], and only that time is
     * coverage. A change of network, or of whether it is measurable, flags the attempts under way. Any other change
     * only begins a new session.
     */
    fun follow(now: CurrentNetwork?, vpn: VpnNetwork) {
        val measured = now.takeIf { isMeasurable(it, vpn) }
        val isAnother = measured?.key != network?.key
        val facts = measured?.let { sessionOn(it, utcOffsetMin()) }
        val began = session
        if (isAnother) {
            network = null
            recorder.onNetwork(now?.isCellular == true)
        }
        if (isAnother || (began != null && facts != null && endsSession(began, facts))) {
            session = facts
            lastSignalDbm = facts?.signal_dbm
            writer.changeNetwork(facts, measured?.key)
        } else {
            val signalDbm = steadySignal(lastSignalDbm, facts?.signal_dbm)
            lastSignalDbm = signalDbm ?: lastSignalDbm
            writer.changeSignal(signalDbm)
        }
        resolvers = now?.link?.resolvers.orEmpty() + vpn.plan.resolvers
        network = measured
    }

    override fun add(measurement: Measurement) {
        if (network != null && isRecorded(measurement, resolvers, exclusions)) writer.submit(measurement)
    }

    override fun carried(progress: FlowProgress) {
        if (network != null && isKept(progress.flow, exclusions)) writer.submit(progress)
    }

    /** The open flows, but for those that would not be stored. */
    fun liveFlows(): CompletableFuture<List<Flow>> =
        recorder.liveFlows().thenApply { flows -> flows.filter { isKept(it, exclusions) } }

    override fun dropped(count: Int) = writer.countDropped(count.toLong())

    /** Stores every record that is left. Call it after closing the relay. */
    override fun close() = writer.use { recorder.close() }

    private fun utcOffsetMin() = TimeZone.getDefault().getOffset(clock.wallMs()) / 60_000
}
