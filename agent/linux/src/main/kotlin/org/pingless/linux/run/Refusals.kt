package org.pingless.linux.run

import org.pingless.linux.kernel.AF_INET
import org.pingless.linux.kernel.withDatagramSocket
import org.pingless.measure.MeasurementSink
import org.pingless.relay.RelayObserver
import java.io.File
import java.util.concurrent.atomic.AtomicBoolean
import java.util.concurrent.atomic.AtomicLong
import kotlin.concurrent.thread

/**
 * Sorts what the relay refuses into pings, which are explained at the first, and flows at a limit, which are
 * counted as lost records.
 *
 * The relay sends pings through ping sockets, which the kernel by default allows to no one. A distribution's own
 * `ping` then has the privilege to use a raw socket instead, so its user does not expect the refusal.
 *
 * @param insidePid a process in the command's network namespace.
 */
internal class Refusals(
    private val insidePid: Int,
    private val sink: MeasurementSink,
    private val warn: (String) -> Unit,
) {
    private val all = AtomicLong()
    private val isSorting = AtomicBoolean()
    private var pings = 0L
    private var atLimit = 0L

    /** Returns the observer to give to the relay in place of [observer]. */
    fun watching(observer: RelayObserver): RelayObserver = object : RelayObserver by observer {
        override fun refused() {
            all.incrementAndGet()
            if (isSorting.getAndSet(true)) return
            // All traffic waits while the relay's thread is here.
            thread(name = "pingless-refusals", isDaemon = true) {
                do {
                    val seen = all.get()
                    Thread.sleep(COUNTING_DELAY_MS)
                    sort(seen)
                } while (all.get() > seen)
                isSorting.set(false)
            }
        }
    }

    /** Deals with the first [count] refusals, and returns how many were at a limit. Call it when a run ends. */
    @Synchronized
    fun sort(count: Long = all.get()): Long {
        val unsorted = count - pings - atLimit
        if (unsorted <= 0) return atLimit
        val newPings = if (mayOpenPingSocket()) 0 else (pingsSent() - pings).coerceIn(0, unsorted)
        if (pings == 0L && newPings > 0) warn(HINT)
        if (unsorted > newPings) sink.dropped((unsorted - newPings).toInt())
        pings += newPings
        atLimit += unsorted - newPings
        return atLimit
    }

    /** A ping to the command's own loopback is counted both out and in, and does not meet the relay. */
    private fun pingsSent(): Long {
        val (names, values) = lines("snmp").filter { it.startsWith("Icmp:") }.map { it.split(' ') }
            .takeIf { it.size == 2 } ?: return 0
        val counts = names.zip(values).toMap() +
            lines("snmp6").map { it.substringBefore('\t').trim() to it.substringAfter('\t') }
        fun count(name: String) = counts[name]?.toLongOrNull() ?: 0
        return count("OutEchos") - count("InEchos") + count("Icmp6OutEchos") - count("Icmp6InEchos")
    }

    private fun lines(table: String) = runCatching { File("/proc/$insidePid/net/$table").readLines() }
        .getOrDefault(emptyList())

    /** One setting governs both families. */
    private fun mayOpenPingSocket() = withDatagramSocket(AF_INET, IPPROTO_ICMP) { true } ?: false

    private companion object {
        const val IPPROTO_ICMP = 1

        /** The kernel counts a ping only after sending it, by when the relay may have refused it already. */
        const val COUNTING_DELAY_MS = 200L
        const val HINT = "pings cannot be relayed, as this host does not allow the user ping sockets; " +
            "as root, run `sysctl -w net.ipv4.ping_group_range='0 2147483647'`"
    }
}
