package org.pingless.relay.stream

import org.pingless.relay.api.ConnectionObserver
import org.pingless.relay.api.Handshake
import org.pingless.relay.buffer.Slices
import java.nio.ByteBuffer

/** Tells a flow's observer what happens, in the order that [ConnectionObserver] promises. */
internal class FlowReport(
    private val observer: ConnectionObserver,
    private val socket: ServerSocket,
    private val memory: ByteBuffer,
) {
    private var handshake: Handshake? = null
    private var lastSynAfterNanos = 0L
    private var listening = true
    private var stamping = false
    private var hasReceived = false

    /** Keeps the handshake until [settle]: only the app's reaction to the SYN-ACK shows whether it was still there. */
    fun accepted(handshake: Handshake, lastSynAfterNanos: Long) {
        this.handshake = handshake
        this.lastSynAfterNanos = lastSynAfterNanos
    }

    fun settle(abandoned: Boolean) {
        val accepted = handshake ?: return
        handshake = null
        observer.settled(if (abandoned) accepted.copy(abandoned = true, waitNanos = lastSynAfterNanos) else accepted)
    }

    /** Reads the clock for [sent], unless the observer no longer wants the bytes. */
    fun clock() = if (listening) System.nanoTime() else 0

    fun sent(data: Slices, length: Int, nanos: Long) {
        if (!listening || length == 0) return
        streamed(fromApp = true, data, length, nanos)
        if (stamping || observer.wantedBytes() == 0) return
        stamping = true
        socket.stampArrivals()
    }

    /** Reports bytes from the server. Call it straight after the socket's read, in the turn that began at [now]. */
    fun received(data: Slices, length: Int, now: Long) {
        if (!listening || length == 0) return
        // The kernel's stamp is that of the last byte read. The stream's first was there when the loop woke.
        val arrival = socket.arrival()
        streamed(fromApp = false, data, length, if (hasReceived || arrival - now < 0) arrival else now)
        hasReceived = true
    }

    private fun streamed(fromApp: Boolean, data: Slices, length: Int, nanos: Long) {
        val wanted = observer.wantedBytes()
        listening = wanted > 0
        if (listening) observer.streamed(fromApp, data.copy(memory, minOf(wanted, length)), nanos)
    }

    fun closed(nanos: Long) {
        settle(abandoned = true)
        observer.closed(nanos)
    }
}
