package org.pingless.android.tunnel

import android.os.ParcelFileDescriptor
import android.os.Process
import android.util.Log
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.withTimeoutOrNull
import org.pingless.relay.Relay
import org.pingless.relay.api.RelayObserver
import org.pingless.relay.api.RelaySettings
import org.pingless.relay.api.RelayStatus
import org.pingless.store.DeviceClock
import java.io.IOException
import java.net.InetAddress
import java.util.concurrent.CompletableFuture
import java.util.concurrent.LinkedBlockingQueue
import java.util.concurrent.ThreadPoolExecutor
import java.util.concurrent.TimeUnit
import kotlin.concurrent.thread

/**
 * A relay and its watchdog, which watches the threads of its [recording] too. No method waits long for the relay's
 * thread, which may be hung.
 */
internal class WatchedRelay(
    private val recording: Recording?,
    private val watchdog: WatchdogPace,
    private val clock: DeviceClock,
    private val countRelayed: (bytes: Long, isLast: Boolean) -> Unit,
) {
    private val connector = ThreadPoolExecutor(CONNECTORS, CONNECTORS, 1, TimeUnit.MINUTES, LinkedBlockingQueue())
        .apply { allowCoreThreadTimeOut(true) }
    private val relay = Relay(
        RelaySettings(connectExecutor = connector) { Process.setThreadPriority(Process.THREAD_PRIORITY_DISPLAY) },
        recording?.recorder ?: object : RelayObserver {},
    )
    private var countedBytes = 0L
    private var dns: Pair<Map<InetAddress, InetAddress>, Boolean>? = null

    /**
     * Fails when the relay has lost its TUN. The app's own descriptor keeps that up, so apps would go on sending into
     * it.
     */
    private val tunLost = CompletableFuture<Unit>()

    @Volatile private var isAttached = false

    @Volatile private var status: RelayStatus? = null

    @Volatile private var isHung = false

    @Volatile var answeredHeartbeats = 0
        private set

    val recentTraffic = RecentTraffic()

    val hasEnded get() = relay.stopped.isDone

    /** Hands [tun] to the relay, which will close it. */
    fun attach(tun: ParcelFileDescriptor) {
        relay.attach(tun.detachFd())
        isAttached = true
    }

    fun setDns(aliases: Map<InetAddress, InetAddress>, multicast: Boolean) {
        if (dns == aliases to multicast) return
        dns = aliases to multicast
        relay.setResolverAliases(aliases)
        relay.setMulticastDns(multicast)
    }

    fun retainPaths(addresses: Set<InetAddress>) = relay.retainPaths(addresses)

    /** Brings [recentTraffic] up to date, which is otherwise a heartbeat or two behind. */
    fun readTraffic() {
        // A relay that does not answer is the watchdog's business.
        runCatching { askStatus().get(STATUS_MS, TimeUnit.MILLISECONDS) }
        count(isLast = false)
    }

    /**
     * Sends heartbeats until the relay dies or hangs. Its timer stands still while the phone sleeps, and never wakes
     * it.
     */
    suspend fun awaitFault(onHeartbeat: () -> Unit): Fault {
        val ended = Channel<Throwable?>(Channel.CONFLATED)
        val ends = listOf(relay.stopped, tunLost) + recording?.threadEnds.orEmpty()
        val anyEnd = CompletableFuture.anyOf(*ends.toTypedArray())
        anyEnd.whenComplete { _, failure -> ended.trySend(failure) }
        var missed = 0
        var answer = askStatus()
        while (missed < watchdog.hungAfterHeartbeats) {
            withTimeoutOrNull(watchdog.heartbeatMs) { Log.e(TAG, "The engine has failed", ended.receive()) }
            if (anyEnd.isDone) return Fault.DIED
            if (answer.isDone) {
                missed = 0
                answeredHeartbeats++
                answer = askStatus()
                count(isLast = false)
                onHeartbeat()
            } else {
                missed++
            }
        }
        Log.e(TAG, "The relay does not answer")
        isHung = true
        return Fault.HUNG
    }

    /** Stops the relay, without waiting for a hung one. Returns whether it has closed its TUN. */
    fun stop(): Boolean {
        askStatus()
        val closing = thread(name = "pingless-stop", isDaemon = true, block = relay::close)
        if (!isHung) closing.join(STOP_MS)
        connector.shutdown()
        count(isLast = true)
        return hasEnded
    }

    private fun askStatus(): CompletableFuture<*> {
        // The relay answers in order, so only a question that follows an attach must find a TUN.
        val mustHaveTun = isAttached
        return relay.status().thenAccept {
            status = it
            if (mustHaveTun && !it.hasTun) tunLost.completeExceptionally(IOException("the TUN cannot be read"))
        }
    }

    @Synchronized
    private fun count(isLast: Boolean) {
        val (up, down) = status?.run { bytesUp to bytesDown } ?: (0L to 0L)
        val bytes = up + down
        recentTraffic.add(clock.sinceBootMs(), up, down)
        countRelayed(bytes - countedBytes, isLast)
        countedBytes = bytes
    }

    private companion object {
        /** `connect()` waits a moment for a system daemon, and apps open connections in bursts. */
        const val CONNECTORS = 4
        const val STOP_MS = 10_000L
        const val STATUS_MS = 1_000L
    }
}

internal const val TAG = "Pingless"
