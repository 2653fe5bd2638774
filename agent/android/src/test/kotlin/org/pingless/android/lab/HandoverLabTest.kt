package org.pingless.android.lab

import android.net.NetworkCapabilities
import org.junit.After
import org.junit.Before
import org.junit.Test
import org.pingless.android.network.LINGER_MS
import org.pingless.android.phone.PhoneTest
import org.pingless.android.tunnel.MeasuringState
import org.pingless.android.tunnel.QUIET_MS
import org.pingless.android.tunnel.SETTLED_MS
import org.pingless.android.tunnel.UNVALIDATED_GRACE_MS
import org.pingless.measure.Measurement
import org.pingless.schema.Kind
import java.net.DatagramPacket
import java.net.InetSocketAddress
import java.net.MulticastSocket
import java.util.concurrent.atomic.AtomicLong
import kotlin.concurrent.thread
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertNotEquals
import kotlin.test.assertTrue

/** Real connections on the kernel's TUNs while networks come and go. `lab/tests/test_android.py` starts it. */
internal class HandoverLabTest : PhoneTest() {
    private val apps = AppSpace()
    private val downloads = ArrayList<Process>()
    private val ipv4Only = LAB_WIFI.copy(addresses = LAB_WIFI.addresses.take(1))

    /** The lab's device has none of these addresses, so no connection is ever on this network. */
    private val next = LAB_WIFI.copy(id = 101, addresses = listOf("198.51.100.77/24", "2001:db8:1::77/64"))

    @Before fun useKernel() {
        vpn.newTun = apps::establish
        phone.install("com.example.news", NEWS)
        vpn.ownerOf = { _, _, _ -> NEWS }
    }

    @After fun endApps() {
        downloads.forEach(Process::destroy)
        app.measuring.pause()
        phone.awaitEnd(MeasuringState.Paused)
        apps.close()
    }

    @Test fun `an IPv4 download outlives a new TUN and a new VPN network, until its network is lost`() {
        phone.network = ipv4Only
        phone.startMeasuring()
        val download = Download("-4")
        phone.network = ipv4Only.copy(mtu = 1400)
        phone.await("the old TUN's end") { vpn.tuns.size == 2 && !vpn.tuns[0].isOpen }
        download.assertGoesOn()

        phone.preferNetwork(next)
        phone.await("the next TUN") { vpn.tuns.size == 3 }
        assertNotEquals(vpn.tuns[1].vpnNetwork, vpn.tuns[2].vpnNetwork)
        phone.skip(SETTLED_MS)
        download.assertGoesOn()

        phone.lose(ipv4Only)
        download.assertIsReset()
    }

    @Test fun `an IPv6 download gets 30 seconds, and nothing is filed under the next network meanwhile`() {
        phone.network = LAB_WIFI
        phone.startMeasuring()
        val download = Download("-6")
        // The download keeps the relay busy, so the TUN is not replaced for this.
        phone.network = LAB_WIFI.copy(mtu = 1400)
        phone.awaitTurn()
        phone.preferNetwork(next)
        phone.await("the wait") { (phone.state as? MeasuringState.On)?.isChangingNetwork == true }
        fetch("mid")
        download.assertGoesOn()

        phone.skip(LINGER_MS)
        download.assertIsReset()
        phone.skip(QUIET_MS)
        phone.await("the handover") { vpn.tuns.size == 2 && phone.state == MeasuringState.On(false, false) }
        fetch("far")
        assertEquals(setOf("plain.example.com", "far.example.com"), recordedDomains())
    }

    @Test fun `while the VPN waits, questions for the last network's resolver go to the new one's`() {
        phone.network = next.copy(resolvers = listOf("203.0.113.250"))
        phone.startMeasuring()
        phone.preferNetwork(LAB_WIFI)
        phone.awaitTurn()
        assertEquals(listOf("203.0.113.250"), phone.request.resolvers)
        fetch("far", resolver = "203.0.113.250")
    }

    @Test fun `nothing is recorded while a network is not validated`() {
        phone.network = LAB_WIFI
        phone.startMeasuring()
        phone.network = LAB_WIFI.copy(isValidated = false)
        phone.awaitTurn()
        fetch("near")
        // Plain HTTP that has not been sent leaves this attempt's record waiting for a TLS hello.
        val early = apps.start("bash", "-c", "exec 3<>/dev/tcp/plain.example.com/80; echo; exec cat")
        downloads += early
        assertEquals('\n'.code, early.inputStream.read())
        phone.network = LAB_WIFI
        phone.awaitTurn()
        fetch("far")
        assertEquals(setOf("far.example.com"), recordedDomains())
    }

    @Test fun `a download keeps the VPN of a network that has lost its validation`() {
        phone.network = LAB_WIFI
        phone.startMeasuring()
        val download = Download("-4")
        phone.network = LAB_WIFI.copy(isValidated = false)
        phone.awaitTurn()
        phone.skip(UNVALIDATED_GRACE_MS * 3 / 4)
        // The download comes in bursts, and must not seem to stand still while the clock jumps.
        repeat(4) {
            download.assertGoesOn()
            phone.skip(UNVALIDATED_GRACE_MS / 12)
        }
        download.assertGoesOn()

        downloads.forEach(Process::destroy)
        phone.await("the VPN's end") {
            phone.context.clock.skippedMs += 100
            vpn.tun == null
        }
    }

    @Test fun `a resolver on the LAN is asked through a stand-in, and recorded as itself`() {
        phone.network = LAB_WIFI.copy(addresses = LAB_WIFI.addresses + "203.0.113.2/31")
        phone.startMeasuring()
        assertEquals(listOf("198.19.255.53"), phone.request.resolvers)
        fetch("far", resolver = "198.19.255.53")
        val asked = records().filter { it.kind == Kind.KIND_DNS }.map { it.address.hostAddress }
        assertEquals(LAB_WIFI.resolvers, asked.distinct())
    }

    @Test fun `local names are asked of the LAN, but not on cellular`() = MulticastSocket(MDNS_PORT).use { lan ->
        lan.joinGroup(InetSocketAddress("224.0.0.251", 0), null)
        lan.soTimeout = 60_000
        phone.network = LAB_WIFI.copy(transport = NetworkCapabilities.TRANSPORT_CELLULAR)
        phone.startMeasuring()
        assertFailsWith<IllegalStateException> { apps.run("curl", "-4", "-m", "60", "http://first.local") }
        phone.network = LAB_WIFI.copy(id = 101)
        phone.awaitTurn()
        downloads += apps.start("curl", "-4", "-m", "60", "http://second.local")
        val question = DatagramPacket(ByteArray(512), 512).also(lan::receive)
        assertContains(String(question.data, Charsets.ISO_8859_1), "second")
    }

    @Test fun `a dead measuring thread is replaced like a dead relay`() {
        phone.network = LAB_WIFI
        phone.startMeasuring()
        vpn.ownerOf = { _, _, _ -> throw OutOfMemoryError("a test") }
        downloads += apps.start("bash", "-c", "exec 3<>/dev/tcp/${LAB_WIFI.resolvers.single()}/53")
        phone.await("a new relay") { vpn.tuns.size == 2 && phone.state is MeasuringState.On }
        assertFalse(vpn.tuns[0].isOpen)
        vpn.ownerOf = { _, _, _ -> NEWS }
        fetch("far")
        assertEquals(setOf("far.example.com"), recordedDomains())
    }

    private fun fetch(host: String, resolver: String = LAB_WIFI.resolvers.single()) =
        apps.runWithResolver(resolver, "curl", "--fail", "-sS", "-m", "60", "https://$host.example.com/small")

    /** It is read as fast as it comes, so that no buffer can pass for a living connection. */
    private inner class Download(family: String) {
        private val curl = apps.start("curl", family, "-sS", "http://plain.example.com/endless?rate=1000000")
        private val bytes = AtomicLong()

        init {
            downloads += curl
            thread(isDaemon = true) {
                // Ending curl closes the stream.
                runCatching { while (curl.isAlive) bytes.addAndGet(curl.inputStream.readNBytes(10_000).size.toLong()) }
            }
            assertGoesOn()
        }

        fun assertGoesOn() {
            val before = bytes.get()
            phone.await("more of the download") { bytes.get() > before + 1_000_000 || !curl.isAlive }
            assertTrue(curl.isAlive, "the download ended")
        }

        fun assertIsReset() {
            phone.await("the download's end") { !curl.isAlive }
            assertEquals(CURL_RECEIVE_ERROR, curl.exitValue())
        }
    }

    private fun recordedDomains() = records().map { it.domain }.toSet()

    /** Ends measuring, so that all are stored. */
    private fun records(): List<Measurement> {
        app.measuring.pause()
        phone.awaitEnd(MeasuringState.Paused)
        return buildList { app.records.openStore().use { it.forEachRecord(::add) } }
    }

    private companion object {
        const val NEWS = 10_001
        const val MDNS_PORT = 5353
        const val CURL_RECEIVE_ERROR = 56
    }
}
