package org.pingless.linux.run

import org.pingless.linux.host.SocketHolders
import org.pingless.linux.host.SocketName
import org.pingless.linux.kernel.awaitReadable
import org.pingless.relay.Relay
import org.pingless.relay.api.Upload
import java.util.concurrent.TimeUnit

private const val POLL_MS = 10
private val QUIET_NANOS = TimeUnit.MILLISECONDS.toNanos(400)
private val NOTICE_NANOS = TimeUnit.SECONDS.toNanos(2)
private val PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(120)

/**
 * Keeps relaying after the command's exit until what it wrote is on its way: directly, the kernel would have gone
 * on sending. A signal, or two minutes without progress, ends the wait. Returns how many bytes are left.
 */
internal fun awaitDelivery(relay: Relay, holders: SocketHolders, signals: Signals, onLongWait: () -> Unit): Long {
    val startedAt = System.nanoTime()
    var progressAt = startedAt
    var noticed = false
    // The first answer may predate the turn in which the relay read the command's last packets.
    relay.uploads().join()
    var uploads = relay.uploads().join()
    // A process that the command left behind may never stop writing, so its connections get only a moment.
    val held = holders.find(uploads.filter { it.mayContinue }.map { it.name }.toSet()).keys
    val awaited = uploads.filter { it.name !in held }.map { it.path }.toSet()
    while (true) {
        val now = System.nanoTime()
        val left = uploads.filter { it.path in awaited || now - startedAt < QUIET_NANOS }
        val bytes = left.sumOf { it.undeliveredBytes.toLong() }
        // A closed socket ends with a FIN, unless it was not closed after all but held by a process that hides.
        if (bytes == 0L && (left.none { it.path in awaited } || now - progressAt > QUIET_NANOS)) return 0
        if (!noticed && now - startedAt > NOTICE_NANOS) onLongWait().also { noticed = true }
        if (now - progressAt > PATIENCE_NANOS || awaitReadable(POLL_MS, signals.fd).isNotEmpty()) return bytes
        val before = uploads.filter { it.path in awaited }.toSet()
        uploads = relay.uploads().join()
        if (uploads.filter { it.path in awaited }.toSet() != before) progressAt = now
    }
}

private val Upload.name get() = SocketName(path.app.port, path.destination)
