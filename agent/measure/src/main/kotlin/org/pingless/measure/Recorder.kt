package org.pingless.measure

import org.pingless.measure.quic.HandshakeFilter
import org.pingless.measure.stun.StunMessage
import org.pingless.relay.api.ConnectionObserver
import org.pingless.relay.api.FlowObserver
import org.pingless.relay.api.FlowPath
import org.pingless.relay.api.OwnerQuery
import org.pingless.relay.api.PathResult
import org.pingless.relay.api.RelayObserver
import org.pingless.relay.api.TrafficGauge
import java.nio.ByteBuffer
import java.util.concurrent.CompletableFuture
import kotlin.concurrent.thread

/**
 * Turns what the relay sees into one record for each connection attempt, DNS query and STUN request. The relay's thread
 * only queues events; all else happens on a thread of the recorder's own, which sleeps while nothing is pending.
 */
class Recorder internal constructor(
    device: Device,
    sink: MeasurementSink,
    queueBytes: Int,
    onThreadStart: () -> Unit = {},
) : RelayObserver,
    AutoCloseable {
    /** [onThreadStart] runs first on the measuring thread, for the host to set its priority. Apps may wait for it. */
    constructor(device: Device, sink: MeasurementSink, onThreadStart: () -> Unit = {}) :
        this(device, sink, QUEUE_BYTES, onThreadStart)

    private val queue = EventQueue(queueBytes)
    private val conditions = Conditions(device)
    private val quicHandshakes = HandshakeFilter()
    private var isWakeUpDeferred = false
    private var needsWakeUp = false

    @Volatile private var gauge: TrafficGauge? = null

    /** Completes when the measuring thread ends: exceptionally, unless [close] was the reason. */
    val stopped = CompletableFuture<Unit>()

    init {
        thread(name = "pingless-measure", isDaemon = true) {
            runCatching {
                onThreadStart()
                measure(RecordAssembler(ForgivingDevice(device), sink))
            }.fold(stopped::complete, stopped::completeExceptionally)
        }
    }

    private fun measure(assembler: RecordAssembler) {
        do {
            val batch = queue.take(assembler.deadline?.let { it - System.nanoTime() })
            assembler.process(batch, conditions.now())
        } while (!batch.isLast)
    }

    /** Tells the recorder of the network. Call it, on any thread, before the first traffic and after each change. */
    fun onNetwork(isCellular: Boolean) = conditions.onNetwork(isCellular)

    /** The flows that are open now. UDP has no end, so its flows count for a minute after their last datagram. */
    fun liveFlows(): CompletableFuture<List<Flow>> = gauge?.flows()?.thenApplyAsync { all ->
        all.mapNotNull { counts ->
            val tracker = counts.observer as FlowTracker
            val isLive = tracker.isTcp || System.nanoTime() - counts.lastNanos < LIVE_UDP_NANOS
            if (isLive) tracker.describe(counts) else null
        }
    } ?: CompletableFuture.completedFuture(emptyList())

    override fun started(gauge: TrafficGauge) {
        this.gauge = gauge
    }

    override fun deferWakeUp() {
        isWakeUpDeferred = true
    }

    override fun needsWakeUp() = needsWakeUp

    override fun wakeUp() {
        isWakeUpDeferred = false
        needsWakeUp = false
        queue.wake()
    }

    override fun trafficFromApps() = conditions.onTrafficFromApps()

    override fun trafficFromNetwork() = conditions.onTrafficFromNetwork()

    override fun connecting(path: FlowPath, nanos: Long): ConnectionObserver? =
        Connection(path, ::offer).takeIf { offer(Event.Connecting(it, nanos)) }

    override fun exchanging(path: FlowPath, nanos: Long): FlowObserver? =
        FlowTracker(path, isTcp = false, ::offer).takeIf { offer(Event.Exchanging(it, nanos)) }

    override fun findOwner(query: OwnerQuery) {
        if (stopped.isDone || !offer(Event.OwnerWanted(query))) query.answer(null)
    }

    override fun refused() {
        offer(Event.Refused())
    }

    override fun wantsDatagram(fromApp: Boolean, flow: Int, port: Int, memory: ByteBuffer, offset: Int, length: Int) =
        port == DNS_PORT || StunMessage.isWanted(memory, offset, length) ||
            quicHandshakes.wants(fromApp, flow, memory, offset, length)

    override fun datagramSent(path: FlowPath, payload: ByteArray, nanos: Long) {
        offer(Event.Sent(path, payload, nanos))
    }

    override fun datagramReceived(path: FlowPath, payload: ByteArray, nanos: Long) {
        offer(Event.Received(path, payload, nanos))
    }

    override fun datagramFailed(path: FlowPath, quoted: ByteArray, result: PathResult, nanos: Long) {
        offer(Event.Failed(path, quoted, result, nanos))
    }

    /** Records the attempts that are still open, and ends the thread. Call it after closing the relay. */
    override fun close() {
        queue.close()
        stopped.exceptionally { }.join()
    }

    private fun offer(event: Event): Boolean {
        event.deviceState = conditions.now()
        if (event.needsLoad) event.load = gauge?.load()
        val isQueued = queue.offer(event)
        if (isWakeUpDeferred) needsWakeUp = true else queue.wake()
        return isQueued
    }

    private companion object {
        const val QUEUE_BYTES = 4 shl 20
        const val LIVE_UDP_NANOS = 60_000_000_000
    }
}
