package org.pingless.relay

import org.pingless.relay.api.RelayObserver
import org.pingless.relay.api.RelaySettings
import org.pingless.relay.api.RelayStatus
import org.pingless.relay.api.TrafficGauge
import org.pingless.relay.api.Upload
import org.pingless.relay.datagram.DatagramFlows
import org.pingless.relay.flow.RelayContext
import org.pingless.relay.kernel.Kernel
import org.pingless.relay.kernel.NativeMemory
import org.pingless.relay.kernel.Ready
import org.pingless.relay.loop.EventLoop
import org.pingless.relay.loop.MILLISECOND
import org.pingless.relay.stream.TcpFlows
import org.pingless.relay.wire.Endpoint
import java.io.IOException
import java.net.InetAddress
import java.util.concurrent.CompletableFuture
import kotlin.concurrent.thread

/**
 * Carries the packets of a TUN through ordinary sockets, on one thread of its own. It starts without
 * a TUN; see [attach]. Its methods may be called on any other thread.
 */
class Relay(settings: RelaySettings, observer: RelayObserver) : AutoCloseable {
    private val memory = NativeMemory(TcpFlows.MEMORY + OTHER_MEMORY)
    private val loop = EventLoop(Kernel(memory))
    private val context = RelayContext(loop, settings, observer)
    private val datagrams = DatagramFlows(context)
    private val tcp = TcpFlows(context, freeDescriptors = { datagrams.makeRoom() })
    private val reader = TunReader(context, tcp, datagrams, onLost = ::closeTun)
    private var running = true
    private val gauge = object : TrafficGauge {
        override fun load() = context.link.load(loop.now)

        override fun flows() = ask { context.link.flows(loop.now) }
    }

    /** Completes once the relay has closed the TUN and every socket: exceptionally, unless [close] was the reason. */
    val stopped = CompletableFuture<Unit>()

    init {
        thread(name = "pingless-relay", isDaemon = true) {
            runCatching(::run).fold(stopped::complete, stopped::completeExceptionally)
        }
    }

    /**
     * Takes over a TUN descriptor (IFF_NO_PI), and closes the one before. Flows carry on: what the old TUN
     * loses is sent again. If a TUN fails, it is closed and the relay waits for the next. Its MTU should be the real
     * link's, since apps size their datagrams by it.
     */
    fun attach(tunFd: Int) {
        val posted = loop.post {
            closeTun()
            context.tun.fd = tunFd
            if (!running) return@post closeTun()
            if (context.kernel.setNonBlocking(tunFd) < 0 || !loop.watch(tunFd, Ready.IN, reader)) {
                throw IOException("descriptor $tunFd cannot be polled as a TUN")
            }
            tcp.probeApps()
        }
        if (!posted) context.kernel.close(tunFd)
    }

    /**
     * Resets the connections whose outside address is not among [localAddresses], so that after a change
     * of network their apps reconnect at once. UDP follows the new route by itself.
     */
    fun retainPaths(localAddresses: Collection<InetAddress>) {
        val kept = localAddresses.map { Endpoint.of(it, 0) }.toSet()
        loop.post {
            tcp.resetPathsOutside(kept)
            context.link.onNewNetwork(loop.now)
        }
    }

    /** Reads the relay's counters. Its own thread answers, so an answer also shows that the thread is alive. */
    fun status(): CompletableFuture<RelayStatus> = ask(::snapshot)

    /** Lists the connections on which apps are still sending. A host lets them finish before it closes the relay. */
    fun uploads(): CompletableFuture<List<Upload>> = ask(tcp::uploads)

    /** Replaces [RelaySettings.resolverAliases]. */
    fun setResolverAliases(aliases: Map<InetAddress, InetAddress>) {
        loop.post { context.setResolverAliases(aliases) }
    }

    /** Whether `.local` names are asked of the local network before the resolver. At first they are not. */
    fun setMulticastDns(isEnabled: Boolean) {
        loop.post { datagrams.multicastDns.isEnabled = isEnabled }
    }

    /**
     * Sends traffic for [standIn] to [server] on any [port]. It lets tests, which cannot have port 53, reach loopback.
     */
    internal fun alias(standIn: InetAddress, server: InetAddress, port: Int) =
        ask { context.setResolverAliases(mapOf(standIn to server), port) }

    /** Resets what is still open, settles every attempt with the observer, and returns when that is done. */
    override fun close() {
        loop.post { running = false }
        stopped.exceptionally { }.join()
    }

    private fun <T> ask(question: () -> T): CompletableFuture<T> {
        val answer = CompletableFuture<T>()
        if (!loop.post { answer.complete(question()) }) answer.completeExceptionally(IOException("the relay stopped"))
        return answer
    }

    private fun run() = memory.use {
        loop.use {
            try {
                context.settings.onThreadStart()
                context.observer.started(gauge)
                while (running) serve()
            } finally {
                running = false
                shutDown()
            }
        }
    }

    /** Runs one turn of the loop, and wakes the observer after at most a millisecond of further work. */
    private fun serve() {
        val observer = context.observer
        observer.deferWakeUp()
        loop.turn(maySleep = true)
        if (!observer.needsWakeUp()) return
        val since = loop.now
        while (running && loop.now - since < MILLISECOND && loop.turn(maySleep = false)) continue
        observer.wakeUp()
    }

    private fun shutDown() = try {
        tcp.close()
        datagrams.close()
    } finally {
        // Whatever went wrong, the device gets its network back.
        closeTun()
    }

    private fun closeTun() {
        val fd = context.tun.fd
        if (fd < 0) return
        context.tun.fd = -1
        loop.unwatch(fd)
        loop.closeDescriptor(fd)
    }

    private fun snapshot() = RelayStatus(
        hasTun = context.tun.fd >= 0,
        tcpFlows = tcp.count,
        datagramFlows = datagrams.count,
        bytesUp = context.bytesUp,
        bytesDown = context.bytesDown,
        malformedPackets = context.malformedPackets,
        unsupportedPackets = context.unsupportedPackets,
        refusedFlows = context.refusedFlows,
        droppedDatagrams = context.droppedDatagrams,
        retransmissions = tcp.workspace.retransmissions,
        residentBufferBytes = memory.residentBytes(),
    )

    private companion object {
        /** For packets being read, fragments and datagrams. */
        const val OTHER_MEMORY = 4 shl 20
    }
}
