package org.pingless.linux.run

import org.pingless.relay.Relay
import java.util.concurrent.TimeUnit

private const val POLL_MS = 10
private val QUIET_NANOS = TimeUnit.MILLISECONDS.toNanos(400)
private val NOTICE_NANOS = TimeUnit.SECONDS.toNanos(2)
private val PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(120)

/**
 * Keeps relaying after the command's exit until what it wrote is on its way: directly, the kernel would have gone
 * on sending. A signal, or two minutes without progress, ends the wait. Returns how many bytes are left.
 */
internal fun awaitDelivery(relay: Relay, signals: Signals, onLongWait: () -> Unit): Long {
    val startedAt = System.nanoTime()
    var progressAt = startedAt
    var noticed = false
    // The first answer may predate the turn in which the relay read the command's last packets.
    var before = relay.status().join()
    while (true) {
        val status = relay.status().join()
        val now = System.nanoTime()
        if (status.bytesUp != before.bytesUp || status.undeliveredBytes != before.undeliveredBytes) progressAt = now
        before = status
        // A connection without a FIN is either still draining or belongs to a process that the command left behind.
        if (status.undeliveredBytes == 0L && (status.openUploads == 0 || now - progressAt > QUIET_NANOS)) return 0
        if (!noticed && now - startedAt > NOTICE_NANOS) onLongWait().also { noticed = true }
        if (now - progressAt > PATIENCE_NANOS || awaitReadable(POLL_MS, signals.fd).isNotEmpty()) {
            return status.undeliveredBytes
        }
    }
}
