package org.pingless.android.ui

import org.junit.Test
import org.pingless.android.network.CurrentNetwork
import org.pingless.measure.FlowProtocol
import org.pingless.schema.Flag
import org.pingless.schema.Outcome
import org.pingless.schema.PrivateDns
import org.robolectric.annotation.Config
import java.util.concurrent.CompletableFuture
import java.util.concurrent.atomic.AtomicInteger
import kotlin.test.assertEquals
import kotlin.test.assertTrue

/** These screens use nothing that differs between Android's versions. */
@Config(sdk = [36])
internal class NetworkTest : ScreenTest() {
    @Test fun `the first screen has the answer for the network that the phone is on`() {
        val (mail, shop) = listOf("Mail", "Shop").map { install(it) }
        context.network.value = CurrentNetwork(WIFI, key = "home")
        measure(lagging(mail) + List(10) { connection(shop, 400, it * MINUTE_MS, "shop.example") }, networkKey = "home")
        openApp()
        see("Your connection lags during downloads")
        see("in 20 ms when the connection is quiet, but in 320 ms")
        see("One thing to try", "Smart Queue Management")
        see("Mail", "20 ms")
        tap("1 more finding")
        see("Only the servers of Shop are slow")
        see("During downloads", "Poor", "Wi-Fi · 10 connections", "20 ms", "320 ms", "300 ms")
        context.network.value = CurrentNetwork(WIFI, key = "café")
        see("point to no one cause")
        tap("Apps")
        see("Mail", "20 ms")
        assertAbsent("lags")
    }

    @Test fun `connections are listed, narrowed and opened, and asked for only while they are in view`() {
        val (mail, video) = listOf("Mail", "Video").map { install(it) }
        val inbox = flow(1, mail, "imap.mail.example", bytesDown = 9_000)
        val film = flow(2, video, "cdn.video.example", bytesDown = 5_000_000).copy(protocol = FlowProtocol.QUIC)
        var flows = listOf(inbox, film, flow(3, null, null, bytesDown = 0))
        val asked = AtomicInteger()
        fun assertNotAsked() {
            val before = asked.get()
            repeat(20) { compose.mainClock.advanceTimeBy(1_000) }
            // One question may have been on its way.
            assertTrue(asked.get() <= before + 1)
        }
        openApp()
        tap("Network")
        tap("Connections")
        see("No open connections")
        app.measuring.askForFlows = { CompletableFuture.completedFuture(flows).also { asked.incrementAndGet() } }
        see("3 open now")
        see("cdn.video.example", "Video · QUIC", "5.0 MB")
        see("198.51.100.7", "Unknown app")
        fun assertListed(vararg servers: String) = waitFor { rowsWith(" · ") == servers.asList() }
        tap("Search")
        type("quic")
        assertListed("cdn.video.example")
        type("zebra")
        see("Nothing matches")
        pressBack()
        tap("Choose an app")
        tap("Mail")
        assertListed("imap.mail.example")
        tap("imap.mail.example")
        see("Status", "Open")
        see("Address", "198.51.100.7")
        see("Protocol", "TCP · TLS 1.3")
        flows = listOf(inbox.copy(bytesDown = 70_000), film)
        see("Received", "70 kB")
        flows = listOf(film)
        see("Status", "Closed")
        pressBack()
        see("Just closed")
        assertListed("imap.mail.example")
        context.clock.skippedMs += 2 * MINUTE_MS
        see("No open connections")
        pressBack()
        see("Delay under load")
        assertNotAsked()
        tap("Connections")
        see("cdn.video.example")
        hideApp()
        assertNotAsked()
    }

    @Test fun `the DNS screen sums up the look-ups, and searches them`() {
        val mail = install("Mail")
        context.network.value = CurrentNetwork(WIFI.copy(private_dns = PrivateDns.PRIVATE_DNS_OPPORTUNISTIC))
        openApp()
        tap("Network")
        tap("DNS")
        see("No look-ups yet")
        val missing = lookUp(mail, 30, "typo.example").copy(outcome = Outcome.OUTCOME_NXDOMAIN)
        val encrypted = lookUp(null, 50, null).copy(flags = setOf(Flag.FLAG_INFERRED, Flag.FLAG_DNS_OVER_TLS))
        measure(List(3) { lookUp(mail, 12, "imap.mail.example") } + missing + encrypted)
        see("12 ms", "5 look-ups since")
        see("192.168.1.1", "Your router · Not encrypted · 4 look-ups")
        see("Your router · Encrypted · 1 look-up", "50 ms")
        see("imap.mail.example", "3 look-ups")
        tap("Search")
        type("TYPO")
        see("typo.example", "No such name · Mail · A", "30 ms")
        waitFor { rowsWith("example") == listOf("typo.example") }
        repeat(3) { pressBack() }
        see("DNS time", "about 12 ms")
    }

    @Test fun `data is summed by app, for a period and a network`() {
        val (mail, video) = listOf("Mail", "Video").map { install(it) }
        transfer(listOf(flow(1, mail, null, bytesDown = 2_000_000), flow(2, mail, null, bytesDown = 1_000_000)))
        transfer(listOf(flow(3, video, null, bytesDown = 80_000_000, agoMs = 5 * HOUR_MS)), CELLULAR)
        openApp()
        tap("Network")
        tap("Data by app")
        see("Mail", "3.0 MB received · 2.0 kB sent")
        see("Cellular", "80 MB")
        assertEquals(listOf("Video", "Mail"), rowsWith("received"))
        tap("Hour")
        waitFor { rowsWith("received") == listOf("Mail") }
        tap("Cellular")
        see("No connections here")
    }
}
