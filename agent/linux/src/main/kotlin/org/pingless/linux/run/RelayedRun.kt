package org.pingless.linux.run

import okio.ByteString.Companion.encodeUtf8
import org.pingless.linux.host.LinuxDevice
import org.pingless.linux.host.Mtu
import org.pingless.linux.host.NamespaceProcesses
import org.pingless.linux.host.NetworkWatch
import org.pingless.linux.host.SocketHolders
import org.pingless.linux.kernel.Posix
import org.pingless.measure.Device
import org.pingless.relay.Relay
import org.pingless.relay.api.RelaySettings
import org.pingless.relay.api.RelayStatus
import kotlin.concurrent.thread

/**
 * Runs one command with all its traffic going through the relay.
 *
 * @param chosenMtu replaces the host's, which is otherwise followed as it changes.
 */
internal class RelayedRun(
    private val chosenMtu: Mtu?,
    private val files: HostFiles,
    private val network: NetworkWatch,
    private val warn: (String) -> Unit,
    private val startWatcher: (Device) -> Watcher,
) {
    private val descriptorLimit = LongArray(2).also { Posix.getrlimit(RLIMIT_NOFILE, it) }[1]
    private val threads = VitalThreads()

    /** Given once, and not on the relay's thread, since writing to the terminal may block. */
    private val pingHint = lazy { thread(isDaemon = true) { warn(PING_HINT) } }

    /** Runs [command], and returns its exit status once the watcher has seen all of its traffic. */
    fun execute(command: List<ByteArray>): Int {
        val names = files.nameService()
        if ("resolv.conf" !in names.files) warn("there is no /etc/resolv.conf, so the command has no resolver")
        val ipv6 = with(network.current) { if (supportsIpv6) Namespace.ipv6Address(hasGlobalIpv6) else null }
        return Namespace(chosenMtu ?: Mtu.ofHost() ?: Mtu.ETHERNET, ipv6).use { namespace ->
            replaceNameFiles(namespace, names)
            replaceSshFiles(namespace)
            threads.checked { relayAndWatch(command, namespace, names) }
        }
    }

    private fun relayAndWatch(command: List<ByteArray>, namespace: Namespace, names: NameService): Int {
        val device = LinuxDevice(NamespaceProcesses(namespace.identity), network)
        return startWatcher(device).use { watcher ->
            threads.add(watcher.activity, watcher.stopped)
            Relay(settings(names, watcher), watcher.observer).use { relay ->
                threads.add("the relay", relay.stopped)
                relay.attach(namespace.tun)
                Signals().use { signals -> supervise(command, namespace, relay, watcher, signals) }
                    .also { report(relay.status().join()) }
            }
        }
    }

    private fun settings(names: NameService, watcher: Watcher): RelaySettings {
        val share = (descriptorLimit - OWN_DESCRIPTORS) / 2
        val flows = share.coerceIn(1, RelaySettings.DEFAULT_MAX_FLOWS.toLong()).toInt()
        return RelaySettings(
            names.aliases,
            maxTcpFlows = watcher.connectionsWithin(flows),
            maxDatagramFlows = flows,
            hasOffloads = true,
            onPingForbidden = { pingHint.value },
            flowTaker = watcher.flowTaker,
            onThreadStart = { wakePromptly() },
        )
    }

    private fun supervise(
        command: List<ByteArray>,
        namespace: Namespace,
        relay: Relay,
        watcher: Watcher,
        signals: Signals,
    ): Int {
        // A signal that came during start-up ends the run before the command starts.
        signals.next()?.let { return 128 + it.number }
        val child = Child(namespace.enter(command), watcher.variables)
        // Only now, so that the command keeps the limit that it would have had.
        Posix.setrlimit(RLIMIT_NOFILE, longArrayOf(descriptorLimit, descriptorLimit))
        threads.onFailure { child.signal(Signals.TERM) }
        val status = child.await(
            mapOf(
                signals.fd to { signals.next()?.let { passOn(it, child) } },
                files.fd to { changeFiles(namespace, relay) },
                network.fd to {
                    if (network.update()) changeNetwork(relay, watcher)
                    changeMtu(namespace)
                },
            ),
        )
        threads.check(consequence = "the command was stopped")
        // A Ctrl-C that ended the command must not also cut the delivery of its last bytes short.
        while (signals.next() != null) continue
        val left = awaitDelivery(relay, SocketHolders(NamespaceProcesses(namespace.identity)), signals) {
            warn("still delivering what the command wrote; Ctrl-C gives up")
        }
        if (left > 0) warn("gave up on delivering at least $left bytes that the command wrote")
        return status
    }

    private fun passOn(signal: Signals.Signal, child: Child) {
        if (!signal.wentToGroup || !child.sharesGroup) child.signal(signal.number)
    }

    private fun changeNetwork(relay: Relay, watcher: Watcher) {
        watcher.onNewNetwork(network.current)
        // While there is no network at all, the old address may yet come back, and its connections with it.
        if (network.current.isOnline) relay.retainPaths(network.current.addresses)
    }

    /** Gives the command's link the host's MTU. While the host has no route at all, the last one stays. */
    private fun changeMtu(namespace: Namespace) {
        if (chosenMtu == null) warnOnFailure("cannot follow the host's MTU") { Mtu.ofHost()?.let(namespace::setMtu) }
    }

    private fun changeFiles(namespace: Namespace, relay: Relay) {
        files.clearNotices()
        val names = files.nameService()
        relay.setResolverAliases(names.aliases)
        warnOnFailure("cannot follow the host's resolvers") { replaceNameFiles(namespace, names) }
        replaceSshFiles(namespace)
    }

    private fun replaceNameFiles(namespace: Namespace, names: NameService) {
        for ((name, text) in names.files) namespace.replaceFile("/etc/$name", text.encodeUtf8())
    }

    private fun replaceSshFiles(namespace: Namespace) {
        for ((path, content) in files.sshCopies()) {
            warnOnFailure("ssh will refuse $path") { namespace.replaceFile(path, content) }
        }
    }

    /** Runs [step], and only warns if it fails: the command matters more than its measurement. */
    private fun warnOnFailure(warning: String, step: () -> Unit) {
        runCatching(step).onFailure { warn("$warning: ${it.message}") }
    }

    private fun report(status: RelayStatus) {
        if (status.malformedPackets > 0) warn("malformed packets dropped: ${status.malformedPackets}")
        if (status.refusedFlows > 0) warn("new flows refused at a limit: ${status.refusedFlows}")
        if (pingHint.isInitialized()) pingHint.value.join()
    }

    private companion object {
        const val RLIMIT_NOFILE = 7

        /** A distribution's own ping may use a raw socket, so its user does not expect the refusal. */
        const val PING_HINT = "pings cannot be relayed, as this host does not allow the user ping sockets; " +
            "as root, run `sysctl -w net.ipv4.ping_group_range='0 2147483647'`"

        /** For the JVM, the store and look-ups, which must work when the flows have taken all theirs. */
        const val OWN_DESCRIPTORS = 96
    }
}
