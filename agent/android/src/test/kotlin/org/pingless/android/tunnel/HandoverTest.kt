package org.pingless.android.tunnel

import android.content.Intent
import android.net.VpnService
import org.junit.Test
import org.pingless.android.network.LINGER_MS
import org.pingless.android.phone.HOME
import org.pingless.android.phone.MOBILE
import org.pingless.android.phone.PhoneTest
import org.pingless.android.phone.VpnSystem.Holder
import org.pingless.android.tunnel.MeasuringState.On
import org.pingless.android.tunnel.MeasuringState.Stopped
import kotlin.test.assertEquals
import kotlin.test.assertNotEquals
import kotlin.test.assertNotNull
import kotlin.test.assertNull

/** What the stand-in for Android makes of the service's TUNs as networks come and go. */
internal class HandoverTest : PhoneTest() {
    private val measuring = On(lockdown = false, alwaysOn = false)

    @Test fun `in flight mode apps see no VPN, and measuring goes on with the next network`() {
        phone.startMeasuring()
        phone.network = null
        phone.await("the VPN's end") { vpn.tuns.none { it.isOpen } && phone.state == measuring }
        assertNotNull(phone.service)
        assertEquals(1, vpn.tuns.size)

        phone.network = MOBILE
        phone.await("a VPN") { vpn.tun != null }
    }

    @Test fun `no VPN is made offline or behind a captive portal`() {
        phone.network = null
        startWithoutVpn()
        phone.network = HOME.copy(isValidated = false)
        phone.await("the portal") { app.network.current.value != null }
        phone.network = HOME.copy(id = 102, domains = "signed-in.example")
        phone.await("a VPN") { vpn.tun != null }
        assertEquals(listOf(listOf("signed-in.example")), vpn.tuns.map { it.request.searchDomains })
    }

    @Test fun `a network that stays unvalidated for a minute loses its VPN, until it works again`() {
        phone.startMeasuring()
        repeat(2) {
            phone.network = HOME
            phone.awaitTurn()
            phone.network = HOME.copy(isValidated = false)
            phone.awaitTurn()
            phone.skip(UNVALIDATED_GRACE_MS * 2 / 3)
        }
        assertEquals(listOf(true), vpn.tuns.map { it.isOpen })
        phone.context.clock.skippedMs += UNVALIDATED_GRACE_MS / 3
        phone.await("the VPN's end") { vpn.tun == null && phone.state == measuring }

        phone.network = HOME
        phone.await("a VPN") { vpn.tun != null }
    }

    @Test fun `a VPN that was chosen in flight mode is not unseated afterwards`() {
        phone.network = null
        startWithoutVpn()
        vpn.holder = Holder.ANOTHER_APP
        phone.network = HOME
        phone.awaitEnd(Stopped(StopReason.PERMISSION_REVOKED))
        assertEquals(Holder.ANOTHER_APP, vpn.holder)
    }

    @Test fun `a lockdown that begins without a VPN gets one, which stays offline`() {
        phone.network = HOME.copy(isValidated = false)
        startWithoutVpn()
        vpn.isAlwaysOn = true
        vpn.isLockdown = true
        phone.startService(Intent(VpnService.SERVICE_INTERFACE))
        phone.await("a tunnel for everything") { vpn.tun?.request?.allowsBypass == false }

        val tun = vpn.tun
        phone.network = null
        phone.awaitTurn()
        phone.skip(UNVALIDATED_GRACE_MS)
        assertEquals(tun, vpn.tun)
    }

    @Test fun `each network gets a DNS cache of its own, and old TUNs do not pile up`() {
        phone.startMeasuring()
        repeat(6) { round ->
            phone.network = HOME.copy(id = 110 + round)
            phone.await("the next TUN") { vpn.tuns.size == round + 2 }
        }
        assertEquals(7, vpn.tuns.distinctBy { it.vpnNetwork }.size)
        phone.await("the oldest TUNs' end") { vpn.tuns.count { it.isOpen } == 3 }
        app.measuring.pause()
        phone.await("the end of all") { vpn.tuns.none { it.isOpen } }
    }

    @Test fun `IPv4 connections outlive a new VPN network`() {
        phone.startMeasuring()
        phone.preferNetwork(MOBILE)
        phone.await("the next TUN") { vpn.tuns.size == 2 }
        phone.skip(LINGER_MS)
        assertNotEquals(vpn.tuns[0].vpnNetwork, vpn.tuns[1].vpnNetwork)
        assertEquals(emptyList(), vpn.addressesCutOff())
    }

    @Test fun `with IPv6 the new VPN network waits for 30 seconds`() = walkIntoWifi { phone.skip(LINGER_MS) }

    @Test fun `or until the old network is lost`() = walkIntoWifi { phone.lose(MOBILE) }

    @Test fun `a cache that another network has filled is not kept on coming back`() = walkIntoWifi {
        phone.network =
            MOBILE
    }

    @Test fun `a TUN replaced on the same network cuts nothing, and follows the MTU`() {
        phone.startMeasuring()
        assertEquals(1500, phone.request.mtu)
        phone.network = HOME.copy(mtu = 1400)
        phone.await("the old TUN's end") { vpn.tuns.size == 2 && !vpn.tuns[0].isOpen }
        assertEquals(1400, phone.request.mtu)
        assertEquals(vpn.tuns[0].vpnNetwork, vpn.tuns[1].vpnNetwork)
        assertEquals(emptyList(), vpn.addressesCutOff())
    }

    private fun walkIntoWifi(endLingering: () -> Unit) {
        phone.network = MOBILE
        phone.startMeasuring()
        phone.preferNetwork(HOME)
        phone.await("the wait") { phone.state == measuring.copy(isChangingNetwork = true) }
        phone.skip(SETTLED_MS)
        assertEquals(1, vpn.tuns.size)
        assertEquals(emptyList(), vpn.addressesCutOff())

        endLingering()
        phone.awaitTurn()
        assertEquals(measuring, phone.state)
        assertEquals(2, vpn.tuns.size)
        assertNotEquals(vpn.tuns[0].vpnNetwork, vpn.tuns[1].vpnNetwork)
    }

    private fun startWithoutVpn() {
        phone.accept()
        assertNull(app.measuring.start())
        phone.await("the service") { phone.state == measuring }
        assertEquals(emptyList(), vpn.tuns)
    }
}
