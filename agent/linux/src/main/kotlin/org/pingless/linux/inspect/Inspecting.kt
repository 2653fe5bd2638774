package org.pingless.linux.inspect

import org.pingless.inspect.Inspector
import org.pingless.inspect.scan.WatchedValue
import org.pingless.linux.host.HostNetwork
import org.pingless.linux.run.Watcher

/** Hands a command's traffic to an [Inspector], and keeps the host's addresses among what that watches. */
internal class Inspecting(
    private val inspector: Inspector,
    override val variables: Map<String, String>,
    private val valuesOn: (HostNetwork) -> List<WatchedValue>,
) : Watcher {
    override val activity = "inspecting"
    override val stopped = inspector.stopped
    override val observer = inspector
    override val flowTaker = inspector

    override fun connectionsWithin(descriptors: Int) = (descriptors / 3).coerceIn(1, Inspector.MAX_CONNECTIONS)

    override fun onNewNetwork(network: HostNetwork) = inspector.watch(valuesOn(network))

    override fun close() = inspector.close()
}
