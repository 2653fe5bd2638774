package org.pingless.relay.api

import java.net.InetAddress
import java.util.concurrent.Executor

/** How a host sets up its relay. */
class RelaySettings(
    /**
     * Stand-in addresses for resolvers that apps cannot reach through a TUN, such as one on the host's
     * loopback, each with the real one. They apply to port 53 alone. In 198.18.0.0/15, their other ports are closed.
     */
    val resolverAliases: Map<InetAddress, InetAddress> = emptyMap(),
    /** Where `connect()` is called, if not on the relay's thread. Android's first waits for a system daemon. */
    val connectExecutor: Executor? = null,
    /** The most TCP connections at once. One app may have four fifths of them. */
    val maxTcpFlows: Int = DEFAULT_MAX_FLOWS,
    /** The most UDP and ping sockets at once. */
    val maxDatagramFlows: Int = DEFAULT_MAX_FLOWS,
    /**
     * Whether the TUNs have IFF_VNET_HDR, and so may offload checksums and TCP's segmentation. Android makes its TUNs
     * without.
     */
    val hasOffloads: Boolean = false,
    /** Runs on the relay's thread whenever a ping is turned down because the system allows no ping sockets. */
    val onPingForbidden: () -> Unit = {},
    /** Takes the apps' TCP connections in place of their servers. */
    val flowTaker: FlowTaker? = null,
    /** Runs first on the relay's thread, for the host to set its priority. */
    val onThreadStart: () -> Unit = {},
) {
    companion object {
        const val DEFAULT_MAX_FLOWS = 5120
    }
}
