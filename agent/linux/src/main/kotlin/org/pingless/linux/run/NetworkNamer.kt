package org.pingless.linux.run

import org.pingless.linux.host.HostNetwork
import org.pingless.store.AgentException
import org.pingless.study.Route
import java.io.IOException
import java.net.InetAddress
import java.net.Socket
import java.net.SocketAddress
import java.util.concurrent.ScheduledThreadPoolExecutor
import java.util.concurrent.TimeUnit
import javax.net.SocketFactory
import kotlin.concurrent.thread

/**
 * Has a study's server name each network that a run is on. A failure costs only the name.
 *
 * @param identify makes the call, and returns false if the device is in no study.
 */
internal class NetworkNamer(private val identify: (networkKey: String, Route) -> Boolean) : AutoCloseable {
    private class Attachment(val network: HostNetwork) {
        /** Unique to this attachment, since two networks can look the same from the host. */
        val key = System.nanoTime().toString()

        /** By the wall clock, which runs on while the host sleeps. */
        var namedAtMs: Long? = null

        /** A name is checked again every hour, in case its proof is due for renewal. */
        val isSettled get() = namedAtMs?.let { System.currentTimeMillis() - it in 0 until CHECK_EVERY_MS } == true
        var isScheduled = false
        var hasFailed = false
        var delayS = FIRST_DELAY_S
    }

    private var attachment: Attachment? = null
    private val calls = ScheduledThreadPoolExecutor(1) { thread(false, true, name = "pingless-isp", block = it::run) }
        .apply { executeExistingDelayedTasksAfterShutdownPolicy = false }

    /** Notes that the host has joined [network], and returns the key for its name. */
    @Synchronized
    fun arrive(network: HostNetwork): String = Attachment(network).also { attachment = it }.key

    /** Schedules a call if the network has no recent name. Only records do that, so an idle agent stays asleep. */
    @Synchronized
    fun onRecord() {
        val attachment = attachment?.takeUnless { it.isSettled || it.isScheduled } ?: return
        attachment.isScheduled = true
        calls.schedule({ ask(attachment) }, attachment.delayS, TimeUnit.SECONDS)
    }

    /** Makes a call that is still scheduled, since a short command ends before the first is due. */
    override fun close() {
        val last = synchronized(this) { attachment?.takeIf { it.isScheduled && !it.hasFailed } }
        val call = last?.let { calls.submit { if (!synchronized(this) { it.hasFailed }) ask(it) } }
        runCatching { call?.get(CLOSING_PATIENCE_S, TimeUnit.SECONDS) }
        calls.shutdown()
    }

    private fun ask(asked: Attachment) {
        if (synchronized(this) { asked !== attachment || asked.isSettled }) return
        val isNamed = try {
            identify(asked.key, Route(SocketsOn(asked.network)))
        } catch (_: AgentException) {
            null
        }
        synchronized(this) {
            if (isNamed == true) asked.namedAtMs = System.currentTimeMillis()
            asked.hasFailed = isNamed == null
            asked.isScheduled = false
            asked.delayS = minOf(asked.delayS * 4, LONGEST_DELAY_S)
        }
    }

    private companion object {
        /** The call's own start-up would otherwise compete with the search for the first sockets' owners. */
        const val FIRST_DELAY_S = 2L
        const val LONGEST_DELAY_S = 600L
        const val CHECK_EVERY_MS = 3_600_000L
        const val CLOSING_PATIENCE_S = 5L
    }
}

/** Makes sockets whose connect fails if the host has left [network]. Binding them to its link would need privileges. */
private class SocketsOn(private val network: HostNetwork) : SocketFactory() {
    override fun createSocket() = object : Socket() {
        override fun connect(endpoint: SocketAddress, timeout: Int) {
            super.connect(endpoint, CONNECT_TIMEOUT_MS)
            if (HostNetwork().differsFrom(network)) throw IOException("the host has changed network")
        }
    }

    // OkHttp only ever asks for an unconnected socket.
    override fun createSocket(host: String, port: Int) = throw UnsupportedOperationException()

    override fun createSocket(host: InetAddress, port: Int) = throw UnsupportedOperationException()

    override fun createSocket(host: String, port: Int, local: InetAddress, localPort: Int) =
        throw UnsupportedOperationException()

    override fun createSocket(host: InetAddress, port: Int, local: InetAddress, localPort: Int) =
        throw UnsupportedOperationException()

    private companion object {
        /** Room for one repeated SYN. The end of a run may be waiting. */
        const val CONNECT_TIMEOUT_MS = 2_500
    }
}
