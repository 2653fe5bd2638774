package org.pingless.lab.host

import org.pingless.relay.ConnectionObserver
import org.pingless.relay.FlowPath
import org.pingless.relay.Handshake
import org.pingless.relay.RelayObserver

/** Counts attempts, and stops the relay if it breaks the order that [ConnectionObserver] promises. */
internal class ObserverTally : RelayObserver {
    @Volatile var attempts = 0L
        private set

    @Volatile var closed = 0L
        private set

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
