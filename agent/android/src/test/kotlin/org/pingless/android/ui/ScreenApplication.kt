package org.pingless.android.ui

import androidx.work.testing.WorkManagerTestInitHelper
import kotlinx.coroutines.cancel
import kotlinx.coroutines.flow.MutableStateFlow
import org.pingless.android.Pingless
import org.pingless.android.PinglessApplication
import org.pingless.android.RunningClock
import org.pingless.android.network.CurrentNetwork
import org.pingless.study.TestKeys

/** The app on whichever [network] a test chooses. Its service is asked to start, but nothing starts it. */
internal class ScreenApplication : PinglessApplication() {
    val clock = RunningClock()
    val network = MutableStateFlow<CurrentNetwork?>(CurrentNetwork(WIFI))

    override fun createContainer() = Pingless(this, TestKeys(), clock, network)

    override fun onCreate() {
        WorkManagerTestInitHelper.initializeTestWorkManager(this)
        super.onCreate()
    }

    override fun onTerminate() {
        container.scope.cancel()
        super.onTerminate()
    }
}
