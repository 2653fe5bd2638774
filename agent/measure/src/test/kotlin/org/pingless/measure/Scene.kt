package org.pingless.measure

import org.pingless.relay.api.ConnectionObserver
import org.pingless.relay.api.FlowPath
import org.pingless.relay.api.Handshake
import org.pingless.relay.api.PathResult
import org.pingless.schema.App
import org.pingless.schema.OwnerKind
import java.net.InetAddress
import java.net.InetSocketAddress
import java.util.concurrent.ConcurrentHashMap
import java.util.concurrent.LinkedBlockingQueue
import java.util.concurrent.atomic.AtomicInteger

internal const val MS = 1_000_000L
internal val MAIL = Owner(App(name = "mail", kind = OwnerKind.OWNER_KIND_APP), 1)
internal val CHAT = Owner(App(name = "chat", kind = OwnerKind.OWNER_KIND_APP), 2)
internal val BROWSER = Owner(App(name = "browser", kind = OwnerKind.OWNER_KIND_BROWSER), 3)
internal val RESOLVER = address("198.51.100.53")
internal val SERVER = address("203.0.113.1")
internal val CONNECTED = Handshake(PathResult.CONNECTED, false, 20_000, 21 * MS, 22 * MS, false)

/** A recorder between a scripted relay and a fake device. */
internal class Scene(queueBytes: Int = 64 shl 20) :
    Device,
    MeasurementSink {
    private val ownerOfPort = ConcurrentHashMap<Int, Owner>()
    private var lastPort = 1024
    val records = LinkedBlockingQueue<Measurement>()
    val progress = LinkedBlockingQueue<FlowProgress>()
    val droppedCount = AtomicInteger()

    /** An hour ahead of the clock, so that however slow the machine is, nothing expires unless a test backdates it. */
    var now = System.nanoTime() + 3_600_000 * MS

    /** Runs on the measuring thread whenever it asks the device something. */
    @Volatile
    var onQuestion = {}

    @Volatile
    var asleepNanos = 0L

    val recorder = Recorder(this, this, queueBytes)

    override fun owners(sockets: List<AppSocket>) = onQuestion().let { sockets.map { ownerOfPort[it.local.port] } }

    override fun isOnLink(address: InetAddress) = onQuestion().let { address == address("192.168.1.1") }

    override fun sinceBootNanos() = System.nanoTime() + asleepNanos

    override fun add(measurement: Measurement) = records.put(measurement)

    override fun carried(progress: FlowProgress) = this.progress.put(progress)

    override fun dropped(count: Int) {
        droppedCount.addAndGet(count)
    }

    fun socket(owner: Owner? = MAIL, server: InetAddress = RESOLVER, port: Int = 53): FlowPath {
        val app = InetSocketAddress(address("10.0.0.2"), ++lastPort)
        if (owner != null) ownerOfPort[app.port] = owner
        return FlowPath(app, InetSocketAddress(server, port), InetSocketAddress(server, port))
    }

    fun send(path: FlowPath, message: ByteArray, afterMs: Long = 0) = recorder.datagramSent(path, message, at(afterMs))

    fun receive(path: FlowPath, message: ByteArray, afterMs: Long = 1) =
        recorder.datagramReceived(path, message, at(afterMs))

    fun resolve(owner: Owner?, domain: String, result: InetAddress = SERVER) = socket(owner).let {
        send(it, query(domain))
        receive(it, answer(domain, result))
    }

    fun connect(path: FlowPath, handshake: Handshake = CONNECTED): ConnectionObserver? =
        recorder.connecting(path, now)?.apply { settled(handshake) }

    fun connect(owner: Owner?, handshake: Handshake = CONNECTED) = connect(socket(owner, SERVER, 443), handshake)

    /** Passes on as much as the observer wants, as the relay does. */
    fun ConnectionObserver.stream(fromApp: Boolean, bytes: ByteArray, afterMs: Long = 0) {
        if (wantedBytes() > 0) streamed(fromApp, bytes.copyOf(minOf(bytes.size, wantedBytes())), at(afterMs))
    }

    fun at(afterMs: Long) = (now + afterMs * MS).also { now = it }

    fun finish(): List<Measurement> {
        recorder.close()
        return records.toList()
    }
}

internal fun recordsOf(script: Scene.() -> Unit) = Scene().apply(script).finish()

/** The records of some events, made on the caller's thread, so that a fuzzer sees what they throw. */
internal fun assembled(events: Scene.() -> List<Event>): List<Measurement> = with(Scene()) {
    val deviceState = DeviceState(Conditions(this), 0, false)
    val batch = EventQueue.Batch(events().onEach { it.deviceState = deviceState }, false, 0, isLast = true)
    RecordAssembler(this, this).process(batch, deviceState)
    finish()
}
