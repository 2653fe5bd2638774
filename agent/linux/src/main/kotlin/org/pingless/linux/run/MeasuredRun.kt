package org.pingless.linux.run

import org.pingless.linux.host.HostNetwork
import org.pingless.linux.host.LinuxDevice
import org.pingless.measure.MeasurementSink
import org.pingless.measure.Recorder
import org.pingless.relay.Relay
import org.pingless.relay.RelaySettings
import org.pingless.relay.RelayStatus
import java.io.File
import java.net.InetAddress

/** Runs one command with all its traffic going through the relay. */
internal class MeasuredRun(
    private val mtu: Int,
    private val resolver: InetAddress?,
    private val sink: MeasurementSink,
    private val warn: (String) -> Unit,
) {
    private val descriptorLimit = LongArray(2).also { Posix.getrlimit(RLIMIT_NOFILE, it) }[1]

    /** Returns the command's exit status, once every attempt has its record. */
    fun execute(command: List<ByteArray>): Int {
        val names = NameService(readIfPresent("/etc/resolv.conf"), readIfPresent("/etc/nsswitch.conf"), resolver)
        if ("resolv.conf" !in names.files) warn("there is no /etc/resolv.conf, so the command has no resolver")
        val ipv6 = if (HostNetwork.supportsIpv6) Namespace.ipv6Address(HostNetwork.hasGlobalIpv6()) else null
        return Namespace(mtu, ipv6, names.files).use { namespace ->
            val device = LinuxDevice(namespace.identity).also(::rehearse)
            Recorder(device, sink).use { recorder ->
                Relay(settings(names), recorder).use { relay ->
                    relay.attach(namespace.tun)
                    Signals().use { signals -> supervise(namespace.enter(command), relay, signals) }
                }
            }
        }
    }

    private fun settings(names: NameService): RelaySettings {
        val share = (descriptorLimit - OWN_DESCRIPTORS) / 2
        val flows = share.coerceIn(1, RelaySettings.DEFAULT_MAX_FLOWS.toLong()).toInt()
        return RelaySettings(mtu, names.aliases, maxTcpFlows = flows, maxDatagramFlows = flows)
    }

    private fun supervise(command: List<ByteArray>, relay: Relay, signals: Signals): Int {
        // What came during start-up has reached no one else.
        signals.next()?.let { return 128 + it.number }
        val child = Child(command)
        // Only now, so that the command keeps the limit that it would have had.
        Posix.setrlimit(RLIMIT_NOFILE, longArrayOf(descriptorLimit, descriptorLimit))
        val failure = relay.stopped.handle { _, failure -> failure?.also { child.signal(Signals.TERM) } }
        val status = child.await(signals)
        if (relay.stopped.isDone) throw RunFailure("the relay failed, and the command was stopped: ${failure.join()}")
        // A Ctrl-C that ended the command is not a wish to cut its delivery short.
        while (signals.next() != null) continue
        val left = awaitDelivery(relay, signals) { warn("still delivering what the command wrote; Ctrl-C gives up") }
        if (left > 0) warn("gave up on delivering at least $left bytes that the command wrote")
        report(relay.status().join())
        return status
    }

    private fun report(status: RelayStatus) {
        if (status.malformedPackets > 0) warn("malformed packets dropped: ${status.malformedPackets}")
        if (status.refusedFlows > 0) warn("new flows refused, at a limit or not permitted: ${status.refusedFlows}")
    }

    private fun readIfPresent(path: String) = File(path).takeIf { it.isFile }?.readText()

    private companion object {
        const val RLIMIT_NOFILE = 7

        /** For the JVM, the store and look-ups, which must work when the flows have taken all theirs. */
        const val OWN_DESCRIPTORS = 96
    }
}
