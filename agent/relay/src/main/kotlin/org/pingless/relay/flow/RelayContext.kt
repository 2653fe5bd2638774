package org.pingless.relay.flow

import org.pingless.relay.api.FlowPath
import org.pingless.relay.api.RelayObserver
import org.pingless.relay.api.RelaySettings
import org.pingless.relay.loop.EventLoop
import org.pingless.relay.wire.Dns
import org.pingless.relay.wire.Endpoint
import java.net.InetAddress

/** An app with no more flows of a kind than this is never made to give way to others. */
internal const val FEW_FLOWS = 16

/** What every flow needs from the relay around it. It belongs to the loop's thread. */
internal class RelayContext(val loop: EventLoop, val settings: RelaySettings, val observer: RelayObserver) {
    val kernel = loop.kernel
    val memory = kernel.memory.bytes
    val tun = TunWriter(kernel)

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

    /** Whether this is another port of a made-up resolver. Android tries each resolver for encrypted DNS, for one. */
    fun leadsNowhere(destination: Endpoint) = destination.isForBenchmarks && destination !in resolvers &&
        resolvers.keys.any { it.low == destination.low }

    fun path(app: Endpoint, destination: Endpoint) =
        FlowPath(app.toSocketAddress(), destination.toSocketAddress(), serverFor(destination).toSocketAddress())

    fun lookUpOwner(isTcp: Boolean, path: FlowPath, earlier: OwnerLookUp?) =
        OwnerLookUp(this, isTcp, path, earlier?.owner).also(observer::findOwner)

    /** For a flow of which the observer has not heard. */
    fun countRefusal() {
        refusedFlows++
        observer.refused()
    }
}
