package org.pingless.lab.host

import org.pingless.relay.api.ConnectionObserver
import org.pingless.relay.api.FlowPath
import org.pingless.relay.api.Handshake
import org.pingless.relay.api.OwnerQuery
import org.pingless.relay.api.RelayObserver
import java.nio.ByteBuffer
import java.util.concurrent.Executors
import java.util.concurrent.TimeUnit

/**
 * Stands in for the system: it takes [delayMs] to name a socket's owner, and each run of [portsEach] ports is one
 * app's.
 */
internal class Owners(private val delayMs: Long, private val portsEach: Int) {
    private val thread = Executors.newSingleThreadScheduledExecutor()

    fun find(query: OwnerQuery) {
        thread.schedule({ query.answer(query.path.app.port / portsEach) }, delayMs, TimeUnit.MILLISECONDS)
    }
}

/** Counts attempts, and stops the relay if it breaks the order that [ConnectionObserver] promises. */
internal class ObserverTally : RelayObserver {
    @Volatile var attempts = 0L
        private set

    @Volatile var closed = 0L
        private set

    @Volatile var owners: Owners? = null

    override fun wantsDatagram(fromApp: Boolean, flow: Int, port: Int, memory: ByteBuffer, offset: Int, length: Int) =
        port == 53

    override fun findOwner(query: OwnerQuery) = owners?.find(query) ?: query.answer(null)

    override fun connecting(path: FlowPath, nanos: Long): ConnectionObserver {
        attempts++
        return Connection(path)
    }

    private inner class Connection(private val path: FlowPath) : ConnectionObserver {
        private var isSettled = false
        private var isClosed = false
        private var wanted = 4096

        override fun settled(handshake: Handshake) {
            check(!isSettled) { "$path was settled twice" }
            isSettled = true
        }

        override fun wantedBytes() = wanted

        override fun streamed(fromApp: Boolean, bytes: ByteArray, nanos: Long) {
            check(isSettled && !isClosed && bytes.size in 1..wanted) { "$path streamed out of turn" }
            wanted -= bytes.size
        }

        override fun closed(nanos: Long) {
            check(isSettled && !isClosed) { "$path was closed out of turn" }
            isClosed = true
            closed++
        }
    }
}
