package org.pingless.relay.api

import java.net.InetSocketAddress
import java.util.concurrent.CompletableFuture

/**
 * Stands between apps and their servers. The relay hands it each TCP connection, and tells its observer nothing of
 * them, since their times would not be the network's. Calls are made on the relay's thread, while all traffic waits.
 */
interface FlowTaker {
    /** Connects to the server while the app's SYN waits. The relay cancels the result if the app gives up. */
    fun take(path: FlowPath): CompletableFuture<HandOver>

    /** Whether an app's datagram may go out. If not, the app is told that the port is closed. */
    fun admits(path: FlowPath, datagram: ByteArray): Boolean
}

sealed interface HandOver {
    /**
     * The server has accepted. The relay joins the app to [listener], and first sends it [password], of at most 16
     * bytes: every program on the device can reach a listener, and only the relay may use this one.
     */
    class Taken(val listener: InetSocketAddress, val password: ByteArray) : HandOver

    class Failed(val result: PathResult) : HandOver
}
