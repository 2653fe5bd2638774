package org.pingless.android.lab

import kotlinx.coroutines.runBlocking
import org.junit.Test
import org.pingless.android.phone.PhoneTest
import org.pingless.android.phone.webLinks
import org.pingless.android.tunnel.MeasuringState
import org.pingless.measure.Measurement
import org.pingless.schema.Kind
import org.pingless.study.JoinLink
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertNull
import kotlin.test.assertTrue

/**
 * The real service on the kernel's TUN, carrying curl to the lab's servers and uploading to a real study.
 * `lab/tests/test_android.py` starts it inside the lab, and checks what the server has stored.
 */
internal class ServiceLabTest : PhoneTest() {
    @Test fun `apps are carried, measured and uploaded`(): Unit = AppSpace().use { apps ->
        vpn.newTun = apps::establish
        phone.network = LAB_WIFI
        phone.install("com.example.news", NEWS, version = "7.2")
        phone.install("com.example.browser", BROWSER, opens = webLinks())
        phone.startMeasuring()
        fetch(apps, NEWS, "https://mid.example.com/small")
        assertFailsWith<IllegalStateException> { apps.run("ip", "route", "get", "192.168.1.7") }

        val link = JoinLink.parse(checkNotNull(System.getProperty("pingless.link")))
        runBlocking { app.participation.join(link, app.participation.fetchTerms(link)) }
        phone.await("the ISP's name") { app.network.current.value?.session?.isp?.name == "Lab ISP" }
        repeat(3) { fetch(apps, NEWS, "-4", "https://far.example.com/small") }
        fetch(apps, NEWS, "-6", "https://far.example.com/small")
        fetch(apps, BROWSER, "-4", "https://near.example.com/small")
        fetch(apps, NOBODY, "-4", "http://plain.example.com/small")
        apps.run("bash", "-c", "echo hello >/dev/udp/$BLACK_HOLE/4000")
        fun liveFlows() = runBlocking { app.measuring.liveFlows() }
        phone.await("the live flow") { liveFlows().any { it.port == 4000 && it.bytesUp == 6L } }

        app.measuring.pause()
        phone.awaitEnd(MeasuringState.Paused)
        assertEquals(emptyList(), liveFlows())
        assertTrue(vpn.tuns.none { it.isOpen })
        assertTrue(app.traffic.traffic.value.relayedBytes > 0)

        val records = ArrayList<Measurement>()
        app.records.openStore().use { it.forEachRecord(records::add) }
        val browsed = records.single { it.kind == Kind.KIND_TCP && it.app?.name == "com.example.browser" }
        assertEquals("near.example.com", browsed.domain)

        phone.runScheduledUpload()
        assertNull(app.participation.state.value.lastFailure)
        assertNull(runBlocking { app.participation.read { it.nextUpload() } })
    }

    private fun fetch(apps: AppSpace, uid: Int, vararg arguments: String) {
        vpn.ownerOf = { _, local, _ -> uid.takeIf { local.address.hostAddress in TUN_ADDRESSES } ?: -1 }
        apps.run("curl", "--fail", "-sS", "-m", "60", *arguments)
    }

    private companion object {
        const val NEWS = 10_001
        const val BROWSER = 10_002
        const val NOBODY = -1
        const val BLACK_HOLE = "203.0.113.10"
        val TUN_ADDRESSES = setOf("198.19.255.2", "3fff:fff:7069:6e67:0:0:0:2")
    }
}
