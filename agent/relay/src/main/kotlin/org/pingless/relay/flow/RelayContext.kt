package org.pingless.relay.flow

import org.pingless.relay.api.FlowPath
import org.pingless.relay.api.RelayObserver
import org.pingless.relay.api.RelaySettings
import org.pingless.relay.loop.EventLoop
import org.pingless.relay.traffic.LinkMeter
import org.pingless.relay.wire.Dns
import org.pingless.relay.wire.Endpoint
import org.pingless.relay.wire.OffloadHeader
import java.net.InetAddress

/** An app with at most this many flows of one kind never loses one to make room for another app's. */
internal const val FEW_FLOWS = 16

/** What every flow needs from the relay around it. It belongs to the loop's thread. */
internal class RelayContext(val loop: EventLoop, val settings: RelaySettings, val observer: RelayObserver) {
    val kernel = loop.kernel
    val memory = kernel.memory.bytes
    val offloads = if (settings.hasOffloads) OffloadHeader(memory) else null
    val tun = TunWriter(kernel, offloads)
    val link = LinkMeter(loop.now)

    private var resolvers = emptyMap<Endpoint, Endpoint>()

    var bytesUp = 0L
    var bytesDown = 0L
    var malformedPackets = 0L
    var unsupportedPackets = 0L
    var refusedFlows = 0L
    var droppedDatagrams = 0L

    /** The latest query that the observer did not answer in time. */
    var overdueLookUp: OwnerLookUp? = null

    init {
        setResolverAliases(settings.resolverAliases)
    }

    fun setResolverAliases(aliases: Map<InetAddress, InetAddress>, port: Int = Dns.PORT) {
        resolvers = aliases.entries.associate { Endpoint.of(it.key, port) to Endpoint.of(it.value, port) }
    }

    /** Where a packet for [destination] really goes. */
    fun serverFor(destination: Endpoint): Endpoint = resolvers[destination] ?: destination

    /**
     * Whether this is a resolver's stand-in address with a port other than DNS's, as when Android tries encrypted DNS.
     * No server is behind it.
     */
    fun leadsNowhere(destination: Endpoint) = destination.isForBenchmarks && destination !in resolvers &&
        resolvers.keys.any { it.low == destination.low }

    fun path(app: Endpoint, destination: Endpoint) =
        FlowPath(app.toSocketAddress(), destination.toSocketAddress(), serverFor(destination).toSocketAddress())

    fun lookUpOwner(isTcp: Boolean, path: FlowPath, earlier: OwnerLookUp?) =
        OwnerLookUp(this, isTcp, path, earlier?.owner).also(observer::findOwner)

    /** Counts a flow that was turned away before the observer was told of it. */
    fun countRefusal() {
        refusedFlows++
        observer.refused()
    }
}
