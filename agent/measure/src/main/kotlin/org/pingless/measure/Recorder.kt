package org.pingless.measure

import org.pingless.relay.ConnectionObserver
import org.pingless.relay.FlowPath
import org.pingless.relay.PathResult
import org.pingless.relay.RelayObserver
import java.nio.ByteBuffer
import kotlin.concurrent.thread

/**
 * Turns what the relay sees into one record for each TCP attempt and each DNS query. The relay's thread only
 * queues events; all else happens on a thread of the recorder's own, which sleeps while nothing is pending.
 */
class Recorder internal constructor(device: Device, sink: MeasurementSink, queueBytes: Int) :
    RelayObserver,
    AutoCloseable {
    constructor(device: Device, sink: MeasurementSink) : this(device, sink, QUEUE_BYTES)

    private val queue = EventQueue(queueBytes)
    private val thread = thread(name = "pingless-measure", isDaemon = true) {
        val assembler = RecordAssembler(ForgivingDevice(device), sink)
        do {
            val batch = queue.take(assembler.deadline?.let { it - System.nanoTime() })
            assembler.process(batch)
        } while (!batch.isLast)
    }

    override fun connecting(path: FlowPath, nanos: Long): ConnectionObserver? =
        Connection(path, queue).takeIf { queue.offer(Event.Connecting(it, nanos)) }

    override fun wantsDatagram(serverPort: Int, memory: ByteBuffer, offset: Int, length: Int) = serverPort == DNS_PORT

    override fun datagramSent(path: FlowPath, payload: ByteArray, nanos: Long) {
        queue.offer(Event.Query(path, payload, nanos))
    }

    override fun datagramReceived(path: FlowPath, payload: ByteArray, nanos: Long) {
        queue.offer(Event.Answer(path, payload, nanos))
    }

    override fun datagramFailed(path: FlowPath, quoted: ByteArray, result: PathResult, nanos: Long) {
        queue.offer(Event.QueryFailed(path, quoted, result, nanos))
    }

    /** Call it after closing the relay. It returns once every attempt has its record. */
    override fun close() {
        queue.close()
        thread.join()
    }

    private companion object {
        const val QUEUE_BYTES = 4 shl 20
    }
}
