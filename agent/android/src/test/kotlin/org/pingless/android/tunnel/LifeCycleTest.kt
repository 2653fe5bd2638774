package org.pingless.android.tunnel

import android.app.Notification
import android.app.PendingIntent
import android.app.Service
import android.content.Intent
import android.net.VpnService
import android.service.quicksettings.Tile
import org.junit.Test
import org.pingless.android.Pingless
import org.pingless.android.phone.PhoneTest
import org.pingless.android.phone.VpnSystem.Holder
import org.pingless.android.tunnel.MeasuringState.On
import org.pingless.android.tunnel.MeasuringState.Paused
import org.pingless.android.tunnel.MeasuringState.Stopped
import org.pingless.android.ui.MainActivity
import org.robolectric.Robolectric
import org.robolectric.Shadows.shadowOf
import org.robolectric.shadows.ShadowPowerManager
import org.robolectric.util.ReflectionHelpers
import java.lang.reflect.Proxy
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertNotNull
import kotlin.test.assertNull
import kotlin.test.assertTrue

internal class LifeCycleTest : PhoneTest() {
    private val measuring = On(lockdown = false, alwaysOn = false)

    @Test fun `it measures in the foreground until the notification's button pauses it`() {
        phone.accept()
        vpn.hasConsent = false
        assertNotNull(app.measuring.start())
        vpn.hasConsent = true
        vpn.prepare()
        app.measuring.onPermissionResult(granted = true)
        phone.await("the notification") { ongoing()?.let(::shadowOf)?.contentTitle?.startsWith("Measuring") == true }

        assertEquals(measuring, phone.state)
        assertTrue(ongoing()!!.flags and Notification.FLAG_ONGOING_EVENT != 0)
        assertEquals(Service.START_STICKY, phone.service!!.onStartCommand(Intent(), 0, 9))
        assertNull(ShadowPowerManager.getLatestWakeLock())

        ongoing()!!.actions.single().actionIntent.send()
        phone.awaitEnd(Paused)
        assertNull(vpn.tun)
        assertEquals(1, vpn.tuns.size)
        assertNull(phone.notification(Notifications.STOPPED))
    }

    @Test fun `without the volunteer's yes or Android's nothing starts`() {
        assertNull(app.measuring.start())
        phone.awaitEnd(Stopped(StopReason.NOT_ACCEPTED))
        assertEquals(Holder.NOBODY, vpn.holder)

        phone.accept()
        app.measuring.onPermissionResult(granted = false)
        phone.awaitEnd(Stopped(StopReason.PERMISSION_REFUSED))
        assertEquals(emptyList(), vpn.tuns)
    }

    @Test fun `a start right after a pause is not lost`() {
        phone.startMeasuring()
        repeat(5) { round ->
            app.measuring.pause()
            if (round % 2 == 0) phone.await("the TUN's end") { vpn.tun == null }
            phone.startMeasuring()
        }
        assertEquals(1, vpn.tuns.count { it.isOpen })
    }

    @Test fun `a revoked VPN stays off, and says that another took its place`() {
        phone.startMeasuring()
        phone.connectAnotherVpn()
        phone.service!!.onRevoke()
        phone.awaitEnd(Stopped(StopReason.ANOTHER_VPN))
        assertFalse(vpn.tuns.single().isOpen)
        assertTrue("Another VPN" in shadowOf(phone.notification(Notifications.STOPPED)).contentText)

        reboot()
        phone.awaitEnd(Stopped(StopReason.ANOTHER_VPN))
        assertEquals(Holder.ANOTHER_APP, vpn.holder)

        phone.startMeasuring()
        assertNull(phone.notification(Notifications.STOPPED))
    }

    @Test fun `it resumes after a reboot, an update and a kill`() {
        phone.startMeasuring()
        val events = listOf(
            {
                vpn.holder = Holder.NOBODY
                reboot()
            },
            { broadcast(Intent.ACTION_MY_PACKAGE_REPLACED) },
            { phone.startService(null) },
            { phone.context.onCreate() },
        )
        for (event in events) {
            endService()
            assertEquals(MeasuringState.Starting, Pingless(phone.context).measuring.state.value)
            event()
            phone.await("measuring") { vpn.tun != null && phone.state == measuring }
        }
    }

    @Test fun `resuming never unseats another VPN`() {
        phone.startMeasuring()
        endService()
        phone.connectAnotherVpn()
        reboot()
        phone.awaitEnd(Stopped(StopReason.ANOTHER_VPN))
        assertEquals(Holder.ANOTHER_APP, vpn.holder)
    }

    @Test fun `resuming without the permission says so`() {
        phone.startMeasuring()
        endService()
        vpn.hasConsent = false
        reboot()
        phone.awaitEnd(Stopped(StopReason.PERMISSION_REVOKED))
        assertNotNull(phone.notification(Notifications.STOPPED))
    }

    @Test fun `a pause outlasts the process, a reboot and always-on`() {
        phone.startMeasuring()
        app.measuring.pause()
        phone.awaitEnd(Paused)
        assertEquals(Paused, Pingless(phone.context).measuring.state.value)

        vpn.isAlwaysOn = true
        reboot()
        phone.startService(Intent(VpnService.SERVICE_INTERFACE))
        phone.awaitEnd(Paused)
        assertNull(vpn.tun)
    }

    @Test fun `always-on starts it with no activity, but only after the volunteer's yes`() {
        vpn.prepare()
        vpn.isAlwaysOn = true
        phone.startService(Intent(VpnService.SERVICE_INTERFACE))
        phone.awaitEnd(Stopped(StopReason.NOT_ACCEPTED))
        assertNull(vpn.tun)
        assertEquals(emptyList(), phone.sessions())

        phone.accept()
        phone.startService(Intent(VpnService.SERVICE_INTERFACE))
        phone.await("measuring") { phone.state == On(lockdown = false, alwaysOn = true) }
    }

    @Test fun `the tile pauses and resumes, and leaves questions to the app`() {
        val tile = Robolectric.buildService(MeasuringTile::class.java).create().get()
        // From Android 14 on, the status bar opens the activity for the tile.
        val statusBar = Class.forName("android.service.quicksettings.IQSService")
        val opener = Proxy.newProxyInstance(statusBar.classLoader, arrayOf(statusBar)) { _, _, arguments ->
            arguments.filterIsInstance<PendingIntent>().forEach { it.send() }
        }
        ReflectionHelpers.setField(tile, "mService", opener)
        fun opened() = shadowOf(phone.context).nextStartedActivity?.component?.className
        tile.onStartListening()
        tile.onClick()
        assertEquals(MainActivity::class.java.name, opened())
        phone.awaitEnd(MeasuringState.Off)
        assertEquals(Tile.STATE_INACTIVE, tile.qsTile.state)

        phone.accept()
        tile.onClick()
        phone.await("a lit tile") { tile.qsTile.subtitle == "Measuring" && tile.qsTile.state == Tile.STATE_ACTIVE }
        tile.onClick()
        phone.awaitEnd(Paused)
        phone.await("a dark tile") { tile.qsTile.state == Tile.STATE_INACTIVE }
        assertNull(opened())

        phone.connectAnotherVpn()
        tile.onClick()
        assertEquals(MainActivity::class.java.name, opened())
        phone.awaitEnd(Paused)
        assertEquals(Holder.ANOTHER_APP, vpn.holder)
        tile.onStopListening()
    }

    private fun ongoing() = phone.serviceShadow?.lastForegroundNotification

    /** The end of the process, as far as a test can have it: the desired state stays. */
    private fun endService() {
        phone.destroyService()
        phone.await("the TUN's end") { vpn.tun == null && phone.state == MeasuringState.Starting }
    }

    private fun reboot() = broadcast(Intent.ACTION_BOOT_COMPLETED)

    private fun broadcast(action: String) =
        phone.context.sendBroadcast(Intent(action).setPackage(phone.context.packageName))
}
