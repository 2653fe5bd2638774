package org.pingless.android.ui

import kotlinx.coroutines.flow.MutableStateFlow
import org.pingless.android.Pingless
import org.pingless.android.TestApplication
import org.pingless.android.network.CurrentNetwork

/** The app on whichever [network] a test chooses. Its service is asked to start, but nothing starts it. */
internal class ScreenApplication : TestApplication() {
    val network = MutableStateFlow<CurrentNetwork?>(CurrentNetwork(WIFI))

    override fun createContainer() = Pingless(this, keys, clock, network)
}
