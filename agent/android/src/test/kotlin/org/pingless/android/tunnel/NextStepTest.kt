package org.pingless.android.tunnel

import android.net.ProxyInfo
import org.junit.Test
import org.pingless.android.network.CurrentNetwork
import org.pingless.android.network.Link
import org.pingless.android.phone.PhoneTest
import org.pingless.android.tunnel.Step.CLOSE
import org.pingless.android.tunnel.Step.HAND_OVER
import org.pingless.android.tunnel.Step.KEEP
import org.pingless.android.tunnel.Step.REPLACE_TUN
import org.pingless.android.tunnel.Step.START_OVER
import org.pingless.schema.Session
import java.net.InetAddress
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertTrue

/** Only `ProxyInfo` needs Android here. */
internal class NextStepTest : PhoneTest() {
    private val cell = network("cell", "100.64.0.2 2001:db8:c::2", resolver = "203.0.113.53")
    private val wifi = network("wifi", "192.168.1.2 2001:db8:1::2", resolver = "192.168.1.1")
    private val oldCell = network("old cell", "100.64.0.2", resolver = "203.0.113.53")
    private val oldWifi = network("old wifi", "192.168.1.2", resolver = "192.168.1.1")
    private val portal = wifi.copy(isValidated = false)

    @Test fun `offline the VPN goes after a moment, but never under lockdown`() {
        assertEquals(KEEP, step(cell, null) { copy(outdatedForMs = OFFLINE_GRACE_MS - 1) })
        assertEquals(CLOSE, step(cell, null) { copy(outdatedForMs = OFFLINE_GRACE_MS) })
        assertEquals(KEEP, step(cell, null, lockdown = true) { copy(outdatedForMs = Long.MAX_VALUE) })
        assertEquals(listOf(false, false, true), listOf(null, portal, wifi).map { needsVpn(it, lockdown = false) })
        assertTrue(needsVpn(null, lockdown = true))
    }

    @Test fun `an unvalidated network gets no VPN, but keeps one that it has for a moment`() {
        assertEquals(CLOSE, step(cell, portal) { copy(outdatedForMs = OFFLINE_GRACE_MS) })
        assertEquals(KEEP, step(cell, portal) { copy(outdatedForMs = OFFLINE_GRACE_MS, isLingering = true) })
        assertEquals(KEEP, step(wifi, portal) { copy(outdatedForMs = OFFLINE_GRACE_MS) })
        assertEquals(HAND_OVER, step(cell, portal, lockdown = true))
    }

    @Test fun `after a minute without validation only real traffic or a lockdown keeps the VPN`() {
        val late: Situation.() -> Situation = { copy(unvalidatedForMs = UNVALIDATED_GRACE_MS, isBusy = true) }
        assertEquals(CLOSE, step(wifi, portal, change = late))
        assertEquals(KEEP, step(wifi, portal) { copy(unvalidatedForMs = UNVALIDATED_GRACE_MS - 1) })
        assertEquals(KEEP, step(wifi, portal) { late().copy(hasRealTraffic = true) })
        assertEquals(KEEP, step(wifi, portal, lockdown = true, change = late))
    }

    @Test fun `a VPN that could not reach its Private DNS is made again once the network works`() {
        val vpn = vpnOn(portal, lockdown = true).copy(lacksPrivateDns = true)
        assertEquals(KEEP, nextStep(vpn, Situation(portal, vpn.plan, lockdown = true)))
        assertEquals(HAND_OVER, nextStep(vpn, Situation(wifi, vpn.plan, lockdown = true)))
    }

    @Test fun `each network gets a VPN network, at once if the last one is lost`() {
        assertEquals(HAND_OVER, step(wifi, wifi.copy(key = "the same again")))
        assertEquals(HAND_OVER, step(wifi, cell) { copy(isBusy = true) })
        assertEquals(HAND_OVER, step(wifi, cell, lockdown = true) { copy(isBusy = true) })
    }

    @Test fun `it waits for a lingering network only where Android would end its connections`() {
        assertEquals(KEEP, step(cell, oldWifi) { copy(isLingering = true) })
        assertEquals(KEEP, step(oldCell, oldWifi, lockdown = true) { copy(isLingering = true) })
        assertEquals(HAND_OVER, step(oldCell, wifi) { copy(isLingering = true, isBusy = true) })
    }

    @Test fun `connections made meanwhile get a quiet moment, however long that takes`() {
        val busy: Situation.() -> Situation = { copy(isBusy = true, onNetworkForMs = SETTLED_MS) }
        assertEquals(KEEP, step(cell, wifi, change = busy))
        assertEquals(HAND_OVER, step(cell, wifi) { busy().copy(isBusy = false) })
        assertEquals(KEEP, step(cell, wifi) { busy().copy(outdatedForMs = Long.MAX_VALUE) })
        assertEquals(KEEP, step(oldCell, oldWifi, lockdown = true) { busy().copy(outdatedForMs = Long.MAX_VALUE) })
        assertEquals(HAND_OVER, step(cell, oldWifi, change = busy))
    }

    @Test fun `it does not wait where the old TUN would break or weaken DNS, or miss a proxy`() {
        fun CurrentNetwork.encrypting() = copy(link = link.copy(resolversEncrypt = true))
        val changes = listOf(
            cell.encrypting() to wifi,
            cell to wifi.encrypting(),
            cell to wifi.copy(link = wifi.link.copy(resolvers = emptyList())),
            cell to wifi.copy(link = wifi.link.copy(proxy = ProxyInfo.buildDirectProxy("proxy.example.com", 3128))),
        )
        for ((before, now) in changes) assertEquals(HAND_OVER, step(before, now) { copy(isLingering = true) }, "$now")
        assertEquals(KEEP, step(cell.encrypting(), cell.encrypting().copy(key = "b")) { copy(isLingering = true) })
    }

    @Test fun `a new configuration replaces the TUN, at a quiet moment if IPv6 is at stake`() {
        fun CurrentNetwork.narrower() = copy(link = link.copy(mtu = 1400))
        assertEquals(KEEP, step(wifi, wifi))
        assertEquals(REPLACE_TUN, step(wifi, wifi.narrower()))
        assertEquals(KEEP, step(wifi, wifi.narrower()) { copy(isBusy = true) })
        assertEquals(REPLACE_TUN, step(oldWifi, oldWifi.narrower()) { copy(isBusy = true) })
        assertEquals(REPLACE_TUN, step(wifi, oldWifi.copy(key = wifi.key)) { copy(isBusy = true) })
    }

    @Test fun `an exclusion or a lockdown never waits`() {
        for (wanted in listOf(planTunnel(wifi.link, OWN, setOf("com.example.bank"), false), vpnOn(wifi, true).plan)) {
            assertEquals(START_OVER, step(wifi, wifi) { copy(wanted = wanted, isBusy = true, isLingering = true) })
        }
    }

    @Test fun `only a validated network with a DNS cache of its own is measured`() {
        assertTrue(isMeasurable(wifi, vpnOn(wifi)))
        assertFalse(isMeasurable(portal, vpnOn(wifi)))
        assertFalse(isMeasurable(wifi, vpnOn(cell)))
        assertFalse(isMeasurable(null, vpnOn(wifi).copy(networkKey = null)))
    }

    @Test fun `a TUN is closed before its address comes round again, and no sooner than need be`() {
        assertEquals(listOf(false, true), listOf(JOINING_MS - 1, JOINING_MS).map { mayClose(7, it, 7) })
        assertEquals(listOf(false, false, true), (8..10).map { mayClose(7, Long.MAX_VALUE, it) })
        val addresses = (7..10).map { planTunnel(oldWifi.link, OWN, emptySet(), false, generation = it).addresses }
        assertEquals(addresses.distinct(), addresses)
    }

    private fun step(
        before: CurrentNetwork,
        now: CurrentNetwork?,
        lockdown: Boolean = false,
        change: Situation.() -> Situation = { this },
    ) = nextStep(vpnOn(before, lockdown), Situation(now, vpnOn(now ?: before, lockdown).plan, lockdown).change())

    private fun vpnOn(network: CurrentNetwork, lockdown: Boolean = false) =
        VpnNetwork(planTunnel(network.link, OWN, emptySet(), lockdown), network.key, network.link)

    private fun network(key: String, addresses: String, resolver: String) = CurrentNetwork(
        Session(),
        key = key,
        link = Link(
            addresses.split(' ').map(InetAddress::getByName).toSet(),
            routesIpv6 = true,
            resolvers = listOf(InetAddress.getByName(resolver)),
        ),
    )

    private companion object {
        const val OWN = "org.pingless"
    }
}
