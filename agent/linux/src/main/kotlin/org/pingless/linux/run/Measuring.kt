package org.pingless.linux.run

import org.pingless.linux.host.HostNetwork
import org.pingless.measure.Device
import org.pingless.measure.MeasurementSink
import org.pingless.measure.Recorder
import org.pingless.schema.NetworkType
import org.pingless.schema.Session

/** Turns a command's traffic into records. */
internal class Measuring(
    device: Device,
    network: HostNetwork,
    sink: MeasurementSink,
    private val onNewSession: (Session) -> Unit,
) : Watcher {
    override val activity = "measuring"
    override val observer = Recorder(device.also(::warmUp), sink) { wakePromptly() }
    override val stopped get() = observer.stopped

    init {
        observer.onNetwork(network.session().isCellular)
    }

    override fun onNewNetwork(network: HostNetwork) {
        val session = network.session()
        observer.onNetwork(session.isCellular)
        onNewSession(session)
    }

    override fun close() = observer.close()

    private val Session.isCellular get() = network == NetworkType.NETWORK_TYPE_CELLULAR
}
