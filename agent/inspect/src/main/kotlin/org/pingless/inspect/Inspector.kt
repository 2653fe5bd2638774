package org.pingless.inspect

import io.netty.channel.nio.NioEventLoopGroup
import io.netty.util.ResourceLeakDetector
import io.netty.util.concurrent.DefaultThreadFactory
import org.pingless.inspect.findings.Findings
import org.pingless.inspect.findings.FlowFindings
import org.pingless.inspect.http.HarFile
import org.pingless.inspect.proxy.Connection
import org.pingless.inspect.proxy.DNS_PORT
import org.pingless.inspect.proxy.Datagrams
import org.pingless.inspect.proxy.Listener
import org.pingless.inspect.proxy.Side
import org.pingless.inspect.proxy.dial
import org.pingless.inspect.proxy.resultOf
import org.pingless.inspect.scan.Matcher
import org.pingless.inspect.scan.WatchedValue
import org.pingless.inspect.tls.Authority
import org.pingless.inspect.tls.Engines
import org.pingless.inspect.tls.Refusals
import org.pingless.measure.AppSocket
import org.pingless.measure.namesInAnswer
import org.pingless.measure.recentlyUsed
import org.pingless.relay.api.FlowPath
import org.pingless.relay.api.FlowTaker
import org.pingless.relay.api.HandOver
import org.pingless.relay.api.PathResult
import org.pingless.relay.api.RelayObserver
import java.net.InetAddress
import java.nio.ByteBuffer
import java.security.KeyStore
import java.util.Collections
import java.util.concurrent.CompletableFuture
import java.util.concurrent.TimeUnit

/**
 * Looks for private values in what apps send. A host makes it both the relay's flow taker and its observer, so nothing
 * is measured meanwhile. It has one thread, and connects to nothing but the servers that the apps ask for.
 *
 * @param roots what real servers are verified against. Null stands for the platform's own.
 * @param appOf names the app that holds a socket. It is called on one thread at a time.
 * @param opensTls whether an app was chosen to have its TLS opened.
 */
class Inspector(
    watched: List<WatchedValue>,
    authority: Authority,
    roots: KeyStore?,
    private val findings: Findings,
    private val har: HarFile?,
    private val appOf: (AppSocket) -> String?,
    private val opensTls: (app: String?) -> Boolean,
) : FlowTaker,
    RelayObserver,
    AutoCloseable {
    @Volatile private var matcher = Matcher(watched)
    private val engines = Engines(authority, roots)
    private val refusals = Refusals()
    private val names = Collections.synchronizedMap(recentlyUsed<InetAddress, String>(MAX_NAMES))
    private val datagrams = Datagrams({ describe(it, isTcp = false) }, opensTls)
    private val group = NioEventLoopGroup(1, DefaultThreadFactory("pingless-inspect", true))
    private val loop = group.next()
    private val listener = Listener(loop)
    private val undelivered = Collections.synchronizedSet(HashSet<CompletableFuture<Unit>>())

    /** Completes when the thread has ended: exceptionally, unless [close] was the reason. */
    val stopped = CompletableFuture<Unit>()

    init {
        // It would log samples of buffers, and costs time.
        ResourceLeakDetector.setLevel(ResourceLeakDetector.Level.DISABLED)
        group.terminationFuture().addListener {
            stopped.completeExceptionally(IllegalStateException("its thread ended"))
        }
    }

    /** Replaces the watched values, for messages that begin from now on. It may take a second. */
    fun watch(values: List<WatchedValue>) {
        matcher = Matcher(values)
    }

    override fun take(path: FlowPath) = CompletableFuture<HandOver>().also { answer ->
        loop.execute {
            // Out of descriptors, no socket can be made.
            runCatching { connect(path, answer) }.onFailure { answer.complete(HandOver.Failed(PathResult.REFUSED)) }
        }
    }

    override fun admits(path: FlowPath, datagram: ByteArray) = datagrams.admits(path, datagram)

    override fun wantsDatagram(fromApp: Boolean, flow: Int, port: Int, memory: ByteBuffer, offset: Int, length: Int) =
        !fromApp && port == DNS_PORT

    override fun datagramReceived(path: FlowPath, payload: ByteArray, nanos: Long) =
        names.putAll(namesInAnswer(payload))

    /** Close the relay first. This then waits a while for the apps' last bytes to reach their servers. */
    override fun close() {
        val waiting = CompletableFuture.allOf(*synchronized(undelivered) { undelivered.toTypedArray() })
        runCatching { waiting.get(DELIVERY_PATIENCE_S, TimeUnit.SECONDS) }
        stopped.complete(Unit)
        group.shutdownGracefully(0, 1, TimeUnit.SECONDS).awaitUninterruptibly()
    }

    private fun connect(path: FlowPath, answer: CompletableFuture<HandOver>) {
        val (server, connecting) = dial(loop, path.server)
        // The app's socket is sure to be there while its SYN waits.
        val flow = describe(path, isTcp = true)
        answer.whenComplete { _, cancelled -> if (cancelled != null) server.close() }
        connecting.addListener { connected ->
            if (connected.isSuccess) {
                answer.complete(listener.invite({ start(Side(it), server, flow) }, onAbsence = server::reset))
            } else {
                server.close()
                answer.complete(HandOver.Failed(resultOf(connected.cause())))
            }
        }
    }

    private fun start(app: Side, server: Side, flow: FlowFindings) {
        val connection = Connection(app, server, flow, engines.takeIf { opensTls(flow.app) }, refusals, har)
        undelivered.add(connection.delivered)
        connection.delivered.thenRun { undelivered.remove(connection.delivered) }
        connection.start()
    }

    private fun describe(path: FlowPath, isTcp: Boolean): FlowFindings {
        val app =
            synchronized(appOf) { runCatching { appOf(AppSocket(isTcp, path.app, path.destination)) }.getOrNull() }
        return FlowFindings(findings, ::matcher, app, path.server, names[path.server.address])
    }

    companion object {
        /** The most connections that a host should let its relay hand over at once. Each takes three descriptors. */
        const val MAX_CONNECTIONS = 1024
        private const val MAX_NAMES = 4096
        private const val DELIVERY_PATIENCE_S = 30L
    }
}
