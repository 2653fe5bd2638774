package org.pingless.relay.datagram

import org.pingless.relay.flow.RelayContext
import org.pingless.relay.traffic.DatagramMeter
import org.pingless.relay.wire.Endpoint

/** A meter for each peer of one UDP port. A port that talks to a crowd, as file sharing does, has one for the rest. */
internal class PeerMeters(private val context: RelayContext) {
    private val byPeer = HashMap<Endpoint, DatagramMeter>(2)

    fun of(app: Endpoint, peer: Endpoint): DatagramMeter = byPeer[peer] ?: byPeer[CROWD] ?: add(app, peer)

    private fun add(app: Endpoint, peer: Endpoint): DatagramMeter {
        val hasRoom = byPeer.isEmpty() || (byPeer.size < MOST_PEERS && context.link.openFlows < MOST_FLOWS)
        val key = if (hasRoom) peer.copy() else CROWD
        val path = context.path(app, peer).let { if (key === CROWD) it.copy(server = key.toSocketAddress()) else it }
        val now = context.loop.now
        return DatagramMeter(context.link, context.observer.exchanging(path, now), now).also { byPeer[key] = it }
    }

    fun close() = byPeer.values.forEach { it.close(context.loop.now) }

    private companion object {
        const val MOST_PEERS = 32

        /** A flow takes over a kilobyte, so every port with all its peers would fill a phone's heap. */
        const val MOST_FLOWS = 8192
        val CROWD = Endpoint()
    }
}
