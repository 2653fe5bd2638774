package org.pingless.linux.run

import org.pingless.linux.host.LinuxDevice
import org.pingless.linux.host.NetworkWatch
import org.pingless.linux.host.SocketHolders
import org.pingless.linux.kernel.Posix
import org.pingless.measure.MeasurementSink
import org.pingless.measure.Recorder
import org.pingless.relay.Relay
import org.pingless.relay.RelaySettings
import org.pingless.relay.RelayStatus
import org.pingless.schema.NetworkType
import org.pingless.schema.Session

/** Runs one command with all its traffic going through the relay. */
internal class MeasuredRun(
    private val mtu: Int,
    private val nameWatch: NameWatch,
    private val network: NetworkWatch,
    private val sink: MeasurementSink,
    private val onNewSession: (Session) -> Unit,
    private val warn: (String) -> Unit,
) {
    private val descriptorLimit = LongArray(2).also { Posix.getrlimit(RLIMIT_NOFILE, it) }[1]

    /** Returns the command's exit status, once every attempt has its record. */
    fun execute(command: List<ByteArray>): Int {
        val names = nameWatch.read()
        if ("resolv.conf" !in names.files) warn("there is no /etc/resolv.conf, so the command has no resolver")
        val ipv6 = with(network.current) { if (supportsIpv6) Namespace.ipv6Address(hasGlobalIpv6) else null }
        return Namespace(mtu, ipv6, names.files).use { namespace ->
            val device = LinuxDevice(SocketHolders(namespace.identity), network).also(::rehearse)
            Recorder(device, sink).use { recorder ->
                Relay(settings(names), recorder).use { relay ->
                    recorder.onNetwork(network.current.session().isCellular)
                    relay.attach(namespace.tun)
                    Signals().use { signals -> supervise(command, namespace, relay, recorder, signals) }
                }
            }
        }
    }

    private fun settings(names: NameService): RelaySettings {
        val share = (descriptorLimit - OWN_DESCRIPTORS) / 2
        val flows = share.coerceIn(1, RelaySettings.DEFAULT_MAX_FLOWS.toLong()).toInt()
        return RelaySettings(names.aliases, maxTcpFlows = flows, maxDatagramFlows = flows) { wakePromptly() }
    }

    private fun supervise(
        command: List<ByteArray>,
        namespace: Namespace,
        relay: Relay,
        recorder: Recorder,
        signals: Signals,
    ): Int {
        // What came during start-up has reached no one else.
        signals.next()?.let { return 128 + it.number }
        val child = Child(namespace.enter(command))
        // Only now, so that the command keeps the limit that it would have had.
        Posix.setrlimit(RLIMIT_NOFILE, longArrayOf(descriptorLimit, descriptorLimit))
        val failure = relay.stopped.handle { _, failure -> failure?.also { child.signal(Signals.TERM) } }
        val status = child.await(
            mapOf(
                signals.fd to { signals.next()?.let { passOn(it, child) } },
                nameWatch.fd to { changeNames(namespace, relay) },
                network.fd to { if (network.update()) changeNetwork(relay, recorder) },
            ),
        )
        if (relay.stopped.isDone) throw RunFailure("the relay failed, and the command was stopped: ${failure.join()}")
        // A Ctrl-C that ended the command is not a wish to cut its delivery short.
        while (signals.next() != null) continue
        val left = awaitDelivery(relay, SocketHolders(namespace.identity), signals) {
            warn("still delivering what the command wrote; Ctrl-C gives up")
        }
        if (left > 0) warn("gave up on delivering at least $left bytes that the command wrote")
        report(relay.status().join())
        return status
    }

    private fun passOn(signal: Signals.Signal, child: Child) {
        if (!signal.wentToGroup || !child.sharesGroup) child.signal(signal.number)
    }

    private fun changeNetwork(relay: Relay, recorder: Recorder) {
        val session = network.current.session()
        recorder.onNetwork(session.isCellular)
        onNewSession(session)
        // While there is no network at all, the old address may yet come back, and its connections with it.
        if (network.current.isOnline) relay.retainPaths(network.current.addresses)
    }

    private fun changeNames(namespace: Namespace, relay: Relay) {
        val names = nameWatch.read()
        relay.setResolverAliases(names.aliases)
        // The command matters more than its measurement, so it goes on whatever happens here.
        runCatching { namespace.replaceFiles(names.files) }
            .onFailure { warn("cannot follow the host's resolvers: ${it.message}") }
    }

    private val Session.isCellular get() = network == NetworkType.NETWORK_TYPE_CELLULAR

    private fun report(status: RelayStatus) {
        if (status.malformedPackets > 0) warn("malformed packets dropped: ${status.malformedPackets}")
        if (status.refusedFlows > 0) warn("new flows refused, at a limit or not permitted: ${status.refusedFlows}")
    }

    private companion object {
        const val RLIMIT_NOFILE = 7

        /** For the JVM, the store and look-ups, which must work when the flows have taken all theirs. */
        const val OWN_DESCRIPTORS = 96
    }
}
