package org.pingless.relay.stream

import org.pingless.relay.ConnectionObserver
import org.pingless.relay.Handshake
import org.pingless.relay.buffer.Slices
import java.nio.ByteBuffer

/** Tells a flow's observer what happens, in the order that [ConnectionObserver] promises. */
internal class FlowReport(private val observer: ConnectionObserver, private val memory: ByteBuffer) {
    private var handshake: Handshake? = null
    private var lastSynAfterNanos = 0L
    private var listening = true

    /** The report waits for the app's reaction to the SYN-ACK, which shows whether it was still there. */
    fun accepted(handshake: Handshake, lastSynAfterNanos: Long) {
        this.handshake = handshake
        this.lastSynAfterNanos = lastSynAfterNanos
    }

    fun settle(abandoned: Boolean) {
        val accepted = handshake ?: return
        handshake = null
        observer.settled(if (abandoned) accepted.copy(abandoned = true, waitNanos = lastSynAfterNanos) else accepted)
    }

    /** The time for [streamed], which is only worth a look at the clock while someone is listening. */
    fun clock() = if (listening) System.nanoTime() else 0

    fun streamed(fromApp: Boolean, data: Slices, length: Int, nanos: Long) {
        if (!listening || length == 0) return
        val wanted = observer.wantedBytes()
        listening = wanted > 0
        if (listening) observer.streamed(fromApp, data.copy(memory, minOf(wanted, length)), nanos)
    }

    fun closed(nanos: Long) {
        settle(abandoned = true)
        observer.closed(nanos)
    }
}
