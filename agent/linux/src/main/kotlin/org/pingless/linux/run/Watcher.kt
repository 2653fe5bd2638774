package org.pingless.linux.run

import org.pingless.linux.host.HostNetwork
import org.pingless.relay.api.FlowTaker
import org.pingless.relay.api.RelayObserver
import java.util.concurrent.CompletableFuture

/** What a run does with its command's traffic beside carrying it: measuring, or inspecting. It outlives the relay. */
internal interface Watcher : AutoCloseable {
    /** Its name in an error. */
    val activity: String

    /** Completes exceptionally if its thread dies. */
    val stopped: CompletableFuture<Unit>
    val observer: RelayObserver
    val flowTaker: FlowTaker? get() = null

    /** Variables that the command is given. */
    val variables: Map<String, String> get() = emptyMap()

    /** How many TCP connections may be open at once, with this many descriptors. */
    fun connectionsWithin(descriptors: Int) = descriptors

    fun onNewNetwork(network: HostNetwork)
}
