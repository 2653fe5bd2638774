package org.pingless.android.tunnel

import android.os.ParcelFileDescriptor
import android.os.Process
import android.util.Log
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.withTimeoutOrNull
import org.pingless.android.Pingless
import org.pingless.relay.Relay
import org.pingless.relay.RelayObserver
import org.pingless.relay.RelaySettings
import java.net.InetAddress
import java.util.concurrent.CompletableFuture
import java.util.concurrent.LinkedBlockingQueue
import java.util.concurrent.ThreadPoolExecutor
import java.util.concurrent.TimeUnit
import kotlin.concurrent.thread

/** A relay and its watchdog, which watches the threads of its [recording] too. No method waits long for the relay's thread, which may be hung. */
internal class WatchedRelay(private val app: Pingless, private val recording: Recording?) {
    private val connector = ThreadPoolExecutor(CONNECTORS, CONNECTORS, 1, TimeUnit.MINUTES, LinkedBlockingQueue())
        .apply { allowCoreThreadTimeOut(true) }
    private val relay = Relay(
        RelaySettings(connectExecutor = connector) { Process.setThreadPriority(Process.THREAD_PRIORITY_DISPLAY) },
        recording?.recorder ?: object : RelayObserver {},
    )
    private var countedBytes = 0L
    private var trafficSeenMs: Long? = null
    private var dns: Pair<Map<InetAddress, InetAddress>, Boolean>? = null

    @Volatile private var relayedBytes = 0L

    @Volatile private var isHung = false

    @Volatile var answeredBeats = 0
        private set

    val hasEnded get() = relay.stopped.isDone

    /** The relay owns [tun] from now on. */
    fun attach(tun: ParcelFileDescriptor) = relay.attach(tun.detachFd())

    fun setDns(aliases: Map<InetAddress, InetAddress>, multicast: Boolean) {
        if (dns == aliases to multicast) return
        dns = aliases to multicast
        relay.setResolverAliases(aliases)
        relay.setMulticastDns(multicast)
    }

    fun retainPaths(addresses: Set<InetAddress>) = relay.retainPaths(addresses)

    /** Whether it has carried anything in the last few seconds. */
    fun isBusy(): Boolean {
        // A relay that does not answer is the watchdog's business.
        runCatching { askStatus().get(STATUS_MS, TimeUnit.MILLISECONDS) }
        return synchronized(this) {
            count(isLast = false)
            trafficSeenMs?.let { app.clock.sinceBootMs() - it < QUIET_MS } == true
        }
    }

    /** Returns once the relay has failed. Its timer stands still while the phone sleeps, and never wakes it. */
    suspend fun awaitFault(onBeat: () -> Unit): Fault {
        val ended = Channel<Throwable?>(Channel.CONFLATED)
        val threads = listOf(relay.stopped) + recording?.threadEnds.orEmpty()
        val anyEnd = CompletableFuture.anyOf(*threads.toTypedArray())
        anyEnd.whenComplete { _, failure -> ended.trySend(failure) }
        var missed = 0
        var answer = askStatus()
        while (missed < app.watchdog.hungAfterBeats) {
            withTimeoutOrNull(app.watchdog.beatMs) { Log.e(TAG, "A thread of the engine has died", ended.receive()) }
            if (anyEnd.isDone) return Fault.DIED
            if (answer.isDone) {
                missed = 0
                answeredBeats++
                answer = askStatus()
                count(isLast = false)
                onBeat()
            } else {
                missed++
            }
        }
        Log.e(TAG, "The relay does not answer")
        isHung = true
        return Fault.HUNG
    }

    /** Returns whether the relay has closed its TUN. */
    fun stop(): Boolean {
        askStatus()
        val closing = thread(name = "pingless-stop", isDaemon = true, block = relay::close)
        if (!isHung) closing.join(STOP_MS)
        connector.shutdown()
        count(isLast = true)
        return hasEnded
    }

    private fun askStatus() = relay.status().thenAccept { relayedBytes = it.bytesUp + it.bytesDown }

    @Synchronized
    private fun count(isLast: Boolean) {
        val bytes = relayedBytes
        if (bytes != countedBytes) trafficSeenMs = app.clock.sinceBootMs()
        app.traffic.addRelayed(bytes - countedBytes, isLast)
        countedBytes = bytes
    }

    private companion object {
        /** `connect()` waits a moment for a system daemon, and apps open connections in bursts. */
        const val CONNECTORS = 4
        const val STOP_MS = 10_000L
        const val STATUS_MS = 1_000L

        /** Longer than most servers take to answer. */
        const val QUIET_MS = 5_000L
    }
}

internal const val TAG = "Pingless"
