package org.pingless.relay

import java.net.InetAddress
import java.util.concurrent.Executor

class RelaySettings(
    /** The TUN's MTU. */
    val mtu: Int = DEFAULT_MTU,
    /**
     * Stand-in addresses for resolvers that apps cannot reach through a TUN, such as one on the host's
     * loopback, each with the real one. They apply to port 53 alone.
     */
    val resolverAliases: Map<InetAddress, InetAddress> = emptyMap(),
    /** Where `connect()` is called, if not on the relay's thread. Android's first waits for a system daemon. */
    val connectExecutor: Executor? = null,
    val maxTcpFlows: Int = DEFAULT_MAX_FLOWS,
    /** UDP and ping sockets together. */
    val maxDatagramFlows: Int = DEFAULT_MAX_FLOWS,
    /** Runs first on the relay's thread, for the host to set its priority. */
    val onThreadStart: () -> Unit = {},
) {
    init {
        require(mtu in MTU_RANGE) { "the MTU must be from ${MTU_RANGE.first} to ${MTU_RANGE.last}" }
    }

    companion object {
        /** Android's largest. */
        const val DEFAULT_MTU = 10000
        const val DEFAULT_MAX_FLOWS = 4096
        val MTU_RANGE = 1280..65535
    }
}
