package org.pingless.android.network

import android.telephony.TelephonyManager
import org.junit.Test
import org.pingless.schema.Isp
import org.pingless.schema.Radio
import org.pingless.schema.Session
import java.net.InetAddress
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertTrue

class NetworkRulesTest {
    private val session = Session(signal_dbm = -60, metered = false, utc_offset_min = 60)
    private val translator = InetAddress.getByName("192.0.0.4")

    @Test fun `the signal ends no session, and records do not follow its wavering`() {
        assertFalse(endsSession(session, session.copy(signal_dbm = -67)))
        assertFalse(endsSession(session, session.copy(signal_dbm = null)))
        assertFalse(endsSession(session.copy(signal_dbm = null), session))
        assertEquals(listOf(-60, -68, null), listOf(-67, -68, null).map { steadySignal(-60, it) })
        assertEquals(-67, steadySignal(null, -67))
    }

    @Test fun `any other fact does, but for the ISP's name arriving`() {
        assertTrue(endsSession(session, session.copy(metered = true)))
        assertTrue(endsSession(session, sessionOn(CurrentNetwork(session), utcOffsetMin = 120)))
        assertFalse(endsSession(session, sessionOn(CurrentNetwork(session.copy(isp = Isp(64500))), utcOffsetMin = 60)))
    }

    @Test fun `a former network's connections last for 30 seconds, or until it is lost`() {
        val cell = network("cell", "100.64.0.2")
        val wifi = network("wifi", "192.168.1.2").copy(otherKeys = setOf("cell"))
        val paths = Paths().follow(cell, 0).follow(wifi, 1_000)
        assertEquals(cell.link.addresses + wifi.link.addresses, paths.follow(wifi, 30_999).addresses)
        assertEquals(wifi.link.addresses, paths.follow(wifi, 31_000).addresses)
        assertEquals(wifi.link.addresses, paths.follow(wifi.copy(otherKeys = emptySet()), 1_001).addresses)
        assertEquals(1_000, paths.follow(wifi, 9_000).networkSinceMs)
    }

    @Test fun `a network that becomes the default again keeps its connections`() {
        val cell = network("cell", "100.64.0.2")
        val wifi = network("wifi", "192.168.1.2").copy(otherKeys = setOf("cell"))
        val paths = Paths().follow(cell, 0).follow(wifi, 1_000).follow(cell, 2_000)
        assertEquals(cell.link.addresses, paths.follow(cell, 60_000).addresses)
    }

    @Test fun `translated connections outlive an expired address, but not their network`() {
        val before = Paths().follow(network("a", "2001:db8::1", "2001:db8::2"), 0)
        val kept = before.follow(network("a", "2001:db8::2"), 1).addresses
        assertTrue(translator in kept && InetAddress.getByName("2001:db8::2") in kept)
        assertFalse(InetAddress.getByName("2001:db8::1") in kept)

        val next = network("b", "192.168.1.2")
        assertEquals(next.link.addresses, before.follow(next, 1).addresses)
    }

    @Test fun `5G counts with or without LTE beside it`() {
        val radios = mapOf(
            Cell(TelephonyManager.NETWORK_TYPE_EDGE) to Radio.RADIO_2G,
            Cell(TelephonyManager.NETWORK_TYPE_HSPAP, hasSecondary5g = true) to Radio.RADIO_3G,
            Cell(TelephonyManager.NETWORK_TYPE_LTE) to Radio.RADIO_4G,
            Cell(TelephonyManager.NETWORK_TYPE_LTE, hasSecondary5g = true) to Radio.RADIO_5G,
            Cell(TelephonyManager.NETWORK_TYPE_NR) to Radio.RADIO_5G,
            Cell(TelephonyManager.NETWORK_TYPE_IWLAN) to Radio.RADIO_UNSPECIFIED,
        )
        assertEquals(radios, radios.mapValues { radioOf(it.key) })
    }

    private fun network(key: String, vararg addresses: String) =
        CurrentNetwork(session, key = key, link = Link(addresses.map(InetAddress::getByName).toSet()))
}
