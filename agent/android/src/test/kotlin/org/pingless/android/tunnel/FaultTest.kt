package org.pingless.android.tunnel

import android.content.Intent
import android.net.VpnService
import org.junit.Before
import org.junit.Test
import org.pingless.android.network.Prefix
import org.pingless.android.phone.MOBILE
import org.pingless.android.phone.PairedTun
import org.pingless.android.phone.PhoneTest
import org.pingless.android.tunnel.MeasuringState.On
import org.pingless.android.tunnel.MeasuringState.Stopped
import org.robolectric.shadows.ShadowLog
import java.util.concurrent.CopyOnWriteArrayList
import java.util.concurrent.CountDownLatch
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertNotNull
import kotlin.test.assertNull
import kotlin.test.assertTrue

/** The real relay is made to throw or to hang on its own thread. */
internal class FaultTest : PhoneTest() {
    private val lockedDown = On(lockdown = true, alwaysOn = true)

    @Before fun useCellular() {
        phone.network = MOBILE
    }

    @Test fun `a relay that died is replaced`() {
        phone.startMeasuring()
        val first = strike { error("a bug") }
        phone.await("a new relay") { vpn.tun.let { it != null && it != first } && phone.state is On }
        assertFalse(first.isOpen)
    }

    @Test fun `a TUN that cannot be read is not left up without a reader`() {
        phone.startMeasuring()
        val first = (vpn.tun as PairedTun).apply { failRead() }
        phone.await("a new relay") { !first.isOpen && vpn.tun != null && phone.state is On }
    }

    @Test fun `a dead writer of records is noticed like a dead relay`() {
        phone.startMeasuring()
        val first = checkNotNull(vpn.tun)
        val clock = phone.context.clock
        clock.onStoreThread = {
            clock.onStoreThread = {}
            throw OutOfMemoryError("a test")
        }
        // A new session gives it something to write.
        phone.network = MOBILE.copy(isRoaming = true)
        phone.await("a new relay") { !first.isOpen && vpn.tun != null && phone.state is On }
    }

    @Test fun `a hung relay gives the phone its network back`() = withHang { hang ->
        phone.startMeasuring()
        val stuck = strike(hang)
        phone.awaitEnd(Stopped(StopReason.RELAY_FAILED))
        assertTrue(stuck.isOpen)
        assertNull(vpn.tun)
        assertNotNull(phone.notification(Notifications.STOPPED))

        phone.context.sendBroadcast(Intent(Intent.ACTION_MY_PACKAGE_REPLACED).setPackage(phone.context.packageName))
        phone.await("measuring after the update") { phone.state is On }
    }

    @Test fun `when Android cannot make a TUN it tries again, and then stops`() {
        var tries = 0
        vpn.newTun = { error("Cannot create interface ${++tries}") }
        phone.accept()
        app.measuring.start()
        phone.awaitEnd(Stopped(StopReason.TUNNEL_FAILED))
        assertEquals(4, tries)
    }

    @Test fun `under lockdown nothing stays outside, and a hung relay is replaced`() = withHang { hang ->
        phone.install("com.example.bank", uid = 10_200)
        app.settings.update { it.copy(excludedApps = setOf("com.example.bank")) }
        phone.startMeasuring()
        lockDown()
        phone.await("the lockdown") { phone.state == lockedDown }
        assertEquals(listOf("0.0.0.0/0", "::/0").map(Prefix::of), phone.request.routes.map(Prefix::of))
        assertEquals(emptyList(), phone.request.excludedRoutes)
        assertEquals(listOf(phone.context.packageName), phone.request.disallowedApps.distinct())
        assertFalse(phone.request.allowsBypass)

        val stuck = strike(hang)
        phone.await("a new relay") { vpn.tuns.size > vpn.tuns.indexOf(stuck) + 2 && phone.state == lockedDown }
        assertFalse(phone.request.allowsBypass)
    }

    @Test fun `under lockdown a paused phone keeps its network, and nothing is recorded`() {
        phone.accept()
        app.measuring.pause()
        vpn.prepare()
        lockDown()
        phone.startService(Intent(VpnService.SERVICE_INTERFACE))
        phone.await("a tunnel for everything") { vpn.tun?.request?.allowsBypass == false }
        assertEquals(MeasuringState.Paused, phone.state)

        vpn.isLockdown = false
        phone.awaitEnd(MeasuringState.Paused)
        assertNull(vpn.tun)
        assertEquals(emptyList(), phone.sessions())
    }

    @Test fun `pausing under lockdown swaps the relay for one that records nothing`() {
        lockDown()
        phone.startMeasuring()
        val recorded = vpn.tun
        app.measuring.pause()
        phone.await("another tunnel") { vpn.tun.let { it != null && it != recorded } }
        assertEquals(1, phone.sessions().size)
        assertNotNull(phone.service)

        phone.startMeasuring()
        assertEquals(lockedDown, phone.state)
    }

    @Test fun `a lockdown is remembered, so a paused phone gets its network back whatever fails first`() {
        lockDown()
        phone.startMeasuring()
        app.measuring.pause()
        phone.await("the paused relay") { vpn.tuns.size > 2 && vpn.tun != null }
        phone.destroyService()
        phone.await("the TUN's end") { vpn.tun == null }
        assertTrue(Measuring(phone.context, app.settings.choices, app.scope, app.clock).isLockedDown)

        var tries = 0
        vpn.newTun = { if (++tries > 5) PairedTun(it) else error("Cannot create interface") }
        app.measuring.resume()
        phone.await("a tunnel for everything") { vpn.tun?.request?.allowsBypass == false }
        assertEquals(MeasuringState.Paused, phone.state)
    }

    @Test fun `a new TUN waits until Android has heard of the old one's end`() {
        phone.startMeasuring()
        val looksLeft = phone.showVpnFor(looks = 5)
        val leftAtEachTun = CopyOnWriteArrayList<Int>()
        vpn.newTun = { PairedTun(it).also { leftAtEachTun += looksLeft.get() } }
        strike { error("a bug") }
        phone.await("a new relay") { leftAtEachTun.isNotEmpty() }
        assertTrue(leftAtEachTun.first() <= 0)
    }

    @Test fun `scheduled work that cannot start is logged, where it would end the process`() {
        val failure = IllegalStateException("The disk is full")
        checkNotNull(phone.context.workManagerConfiguration.initializationExceptionHandler).accept(failure)
        assertEquals(failure, ShadowLog.getLogsForTag(TAG).last().throwable)
    }

    private fun lockDown() {
        vpn.isAlwaysOn = true
        vpn.isLockdown = true
    }

    /** Has the running relay meet [trouble] once, and returns its TUN. */
    private fun strike(trouble: () -> Unit): PairedTun {
        val clock = phone.context.clock
        clock.onRelayThread = {
            clock.onRelayThread = {}
            trouble()
        }
        return (vpn.tun as PairedTun).apply { sendJunk() }
    }

    private fun withHang(test: (hang: () -> Unit) -> Unit) {
        val end = CountDownLatch(1)
        val watchdog = phone.context.watchdog
        vpn.newTun = { request ->
            watchdog.hungAfterHeartbeats = Int.MAX_VALUE
            PairedTun(request)
        }
        try {
            test {
                watchdog.hungAfterHeartbeats = 3
                end.await()
            }
        } finally {
            end.countDown()
        }
    }
}
