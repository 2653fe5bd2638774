package org.pingless.android

import androidx.work.testing.WorkManagerTestInitHelper
import kotlinx.coroutines.cancel
import org.pingless.android.tunnel.WatchdogPace
import org.pingless.store.DeviceClock
import org.pingless.study.TestKeys

/** The app with what Robolectric lacks: a key store and a clock that runs. */
internal open class TestApplication : PinglessApplication() {
    val keys = TestKeys()
    val clock = RunningClock()
    val watchdog = QuickHeartbeats()

    override fun createContainer() = Pingless(this, keys, clock, watchdog = watchdog)

    override fun onCreate() {
        WorkManagerTestInitHelper.initializeTestWorkManager(this)
        super.onCreate()
    }

    override fun onTerminate() {
        container.scope.cancel()
        super.onTerminate()
    }
}

/** Patient until a test means the relay to hang, so that a busy machine fails no test. */
internal class QuickHeartbeats : WatchdogPace() {
    override val heartbeatMs = 50L

    @Volatile override var hungAfterHeartbeats = Int.MAX_VALUE
}

internal class RunningClock : DeviceClock {
    override val bootId = "boot"

    /** On cellular the relay reads this clock for each packet, which gives tests a way into its thread. */
    @Volatile var onRelayThread: () -> Unit = {}

    @Volatile var onStoreThread: () -> Unit = {}

    @Volatile var skippedMs = 0L

    override fun sinceBootMs(): Long {
        if (Thread.currentThread().name == "pingless-relay") onRelayThread()
        if (Thread.currentThread().name == "pingless-store") onStoreThread()
        return System.nanoTime() / 1_000_000 + skippedMs
    }

    override fun wallMs() = System.currentTimeMillis() + skippedMs
}
