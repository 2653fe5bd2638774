package org.pingless.android.tunnel

import android.content.Intent
import android.content.IntentFilter
import android.net.ConnectivityManager
import android.net.NetworkInfo
import android.net.ProxyInfo
import android.os.Build
import android.os.Looper
import android.telephony.SubscriptionManager
import android.telephony.TelephonyManager
import org.junit.Test
import org.pingless.android.network.Prefix
import org.pingless.android.network.mtuOf
import org.pingless.android.phone.HOME
import org.pingless.android.phone.MOBILE
import org.pingless.android.phone.PhoneTest
import org.pingless.android.phone.TunRequest
import org.pingless.schema.NetworkType
import org.pingless.schema.PrivateDns
import org.pingless.schema.Radio
import org.pingless.schema.Session
import org.robolectric.Shadows.shadowOf
import org.robolectric.annotation.Config
import org.robolectric.shadows.ShadowNetworkInfo
import org.robolectric.shadows.ShadowTelephonyManager.createTelephonyDisplayInfo
import java.net.InetAddress
import java.net.NetworkInterface
import java.time.Duration
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertNull
import kotlin.test.assertTrue

internal class NetworkChangeTest : PhoneTest() {
    @Test fun `the TUN copies the network, and leaves the LAN and the chosen apps outside`() {
        val proxy = ProxyInfo.buildDirectProxy("proxy.example.com", 3128)
        phone.network = HOME.copy(domains = "one.example two.example", proxy = proxy)
        phone.install("com.example.portal", 10_100, opens = IntentFilter("android.net.conn.CAPTIVE_PORTAL"))
        phone.install("com.example.bank", 10_200)
        app.settings.update { it.copy(excludedApps = setOf("com.example.bank", "com.example.uninstalled")) }
        phone.startMeasuring()

        with(phone.request) {
            assertEquals(listOf("198.19.255.2/32"), addresses)
            assertEquals(listOf("198.19.255.53"), resolvers)
            assertEquals(listOf("one.example", "two.example"), searchDomains)
            assertEquals(proxy, this.proxy)
            assertEquals(listOf("com.example.bank", "com.example.portal", phone.context.packageName), disallowedApps)
            assertTrue(allowsBypass && allowsIpv6 && !isMetered)
            assertEquals(Build.VERSION.SDK_INT >= 33, excludedRoutes.isNotEmpty())
            listOf("203.0.113.1", "198.19.255.53").forEach { assertTrue(takes(it), it) }
            listOf("192.168.1.1", "224.0.0.251", "255.255.255.255", "2001:db8::1").forEach {
                assertFalse(takes(it), it)
            }
        }

        app.settings.update { it.copy(excludedApps = emptySet()) }
        phone.await("a TUN for the bank") { vpn.tuns.size == 2 && !vpn.tuns[0].isOpen }
        assertEquals(listOf("com.example.portal", phone.context.packageName), phone.request.disallowedApps.distinct())
        assertEquals(listOf("198.19.255.2"), vpn.addressesCutOff())
    }

    @Test fun `Android Auto, RCS and voicemail stay outside, also when installed later`() {
        val fragile = listOf("com.google.android.apps.messaging", "com.tmobile.vvm.application")
        fragile.forEachIndexed { index, name -> phone.install(name, 10_100 + index) }
        phone.install("com.example.dialer", 10_200, systemService = "android.telephony.VisualVoicemailService")
        phone.startMeasuring()
        assertEquals(listOf("com.example.dialer") + fragile + phone.context.packageName, phone.request.disallowedApps)

        phone.install("com.google.android.projection.gearhead", 10_300)
        phone.await("a TUN without Android Auto") {
            phone.announcePackage(10_300)
            "com.google.android.projection.gearhead" in phone.request.disallowedApps
        }
    }

    @Test fun `where the network names no MTU, the interface's own counts`() {
        assertEquals(NetworkInterface.getByName("lo").mtu, mtuOf(HOME.copy(interfaceName = "lo").properties))
        assertEquals(1400, mtuOf(HOME.copy(interfaceName = "lo", mtu = 1400).properties))
        assertEquals(1500, mtuOf(HOME.copy(interfaceName = "gone0").properties))
    }

    @Test fun `a signal strength counts only once the screen has been on for a moment`() {
        fun signal() = app.network.current.value?.session?.signal_dbm
        phone.startMeasuring()
        assertEquals(-50, signal())
        phone.context.sendBroadcast(Intent(Intent.ACTION_SCREEN_OFF))
        phone.await("no signal") { signal() == null }

        phone.context.sendBroadcast(Intent(Intent.ACTION_SCREEN_ON))
        phone.awaitTurn()
        assertNull(signal())
        phone.network = HOME.copy(signalDbm = -80)
        shadowOf(Looper.getMainLooper()).idleFor(Duration.ofSeconds(3))
        phone.await("the new signal") { signal() == -80 }
    }

    @Test fun `coverage does not show when the screen was on`() {
        phone.startMeasuring()
        for (action in listOf(Intent.ACTION_SCREEN_OFF, Intent.ACTION_SCREEN_ON, Intent.ACTION_SCREEN_OFF)) {
            phone.skip(100_000)
            phone.context.sendBroadcast(Intent(action))
            shadowOf(Looper.getMainLooper()).idleFor(Duration.ofSeconds(3))
            phone.await("the screen's news") {
                (app.network.current.value?.session?.signal_dbm != null) == (action == Intent.ACTION_SCREEN_ON)
            }
            phone.awaitTurn()
        }
        phone.skip(100_000)
        app.measuring.pause()
        phone.awaitEnd(MeasuringState.Paused)
        val (session, seconds) = phone.coverage().single()
        assertNull(session.signal_dbm)
        assertTrue(seconds >= 400)
    }

    @Test fun `time in which nothing is recorded is not coverage`() {
        vpn.isAlwaysOn = true
        vpn.isLockdown = true
        phone.startMeasuring()
        for (network in listOf(HOME.copy(isValidated = false), null)) {
            phone.network = network
            phone.awaitTurn()
            phone.skip(10_000_000)
        }
        phone.network = HOME
        phone.awaitTurn()
        phone.skip(1_000_000)
        vpn.isLockdown = false
        app.measuring.pause()
        phone.awaitEnd(MeasuringState.Paused)
        assertEquals(1, phone.coverage().sumOf { it.second } / 1_000)
    }

    @Test fun `each change but the signal's begins a session of coverage`() {
        insertSim()
        phone.startMeasuring()
        val steps = listOf(
            HOME.copy(signalDbm = -70),
            HOME.copy(signalDbm = -70, usesPrivateDns = true),
            HOME.copy(isValidated = false, signalDbm = -90),
            HOME.copy(id = 102, usesPrivateDns = true, privateDnsName = "dns.example.com"),
            MOBILE.copy(isRoaming = true),
        )
        for (step in steps) {
            val before = app.network.current.value
            phone.network = step
            phone.await("the news") { app.network.current.value != before }
            phone.awaitTurn()
            // A session gets its row with its first record or its first second of coverage.
            phone.context.clock.skippedMs += 2_000
        }
        assertEquals(1472, phone.request.mtu)
        assertEquals(listOf("2001:db8:53::1"), phone.request.resolvers.map { it.replace(":0:0:0:0:", "::") })
        assertTrue(phone.request.takes("64:ff9b::cb00:7101") && phone.request.takes("203.0.113.1"))
        assertEquals("Example Mobile", app.network.current.value?.carrierName)
        app.measuring.pause()
        phone.awaitEnd(MeasuringState.Paused)

        val wifi = Session(
            network = NetworkType.NETWORK_TYPE_WIFI,
            roaming = false,
            metered = false,
            private_dns = PrivateDns.PRIVATE_DNS_OFF,
        )
        val cellular = Session(
            network = NetworkType.NETWORK_TYPE_CELLULAR,
            radio = Radio.RADIO_4G,
            carrier_code = "00101",
            roaming = true,
            metered = true,
            private_dns = PrivateDns.PRIVATE_DNS_OFF,
        )
        val expected = listOf(
            wifi,
            wifi.copy(private_dns = PrivateDns.PRIVATE_DNS_OPPORTUNISTIC),
            wifi.copy(private_dns = PrivateDns.PRIVATE_DNS_STRICT),
            cellular,
        )
        assertEquals(expected, phone.sessions().map { it.copy(utc_offset_min = null) })
    }

    @Config(sdk = [36])
    @Test
    fun `the radio follows the modem while the data connection lasts`() {
        insertSim()
        phone.network = MOBILE
        phone.startMeasuring()
        assertEquals(Radio.RADIO_4G, app.network.current.value?.session?.radio)
        shadowOf(phone.context.getSystemService(TelephonyManager::class.java))
            .setTelephonyDisplayInfo(createTelephonyDisplayInfo(TelephonyManager.NETWORK_TYPE_HSPAP, 0))
        phone.await("3G") { app.network.current.value?.session?.radio == Radio.RADIO_3G }
    }

    @Suppress("DEPRECATION")
    private fun insertSim() {
        val telephony = phone.context.getSystemService(TelephonyManager::class.java)
        with(shadowOf(telephony)) {
            setNetworkOperator("00101")
            setNetworkOperatorName("Example Mobile")
            setTelephonyManagerForSubscriptionId(SubscriptionManager.INVALID_SUBSCRIPTION_ID, telephony)
        }
        val info = ShadowNetworkInfo.newInstance(
            NetworkInfo.DetailedState.CONNECTED,
            ConnectivityManager.TYPE_MOBILE,
            TelephonyManager.NETWORK_TYPE_LTE,
            true,
            NetworkInfo.State.CONNECTED,
        )
        shadowOf(phone.context.getSystemService(ConnectivityManager::class.java)).addNetwork(MOBILE.network, info)
    }

    /** The longest matching prefix decides, as in the kernel. */
    private fun TunRequest.takes(address: String): Boolean {
        fun longest(routes: List<String>) = routes.map(Prefix::of).filter { InetAddress.getByName(address) in it }
            .maxOfOrNull { it.length } ?: -1
        return longest(routes) > longest(excludedRoutes)
    }
}
