package org.pingless.android.ui

import androidx.compose.ui.test.assertIsSelected
import androidx.compose.ui.test.click
import androidx.compose.ui.test.onNodeWithText
import androidx.compose.ui.test.performTouchInput
import org.junit.Test
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import kotlin.test.assertEquals

internal class ResultsTest : ScreenTest() {
    private fun measureThreeApps() {
        val (mail, atlas, video) = listOf("Mail", "Atlas", "Video").map { install(it) }
        measure(List(12) { connection(mail, 20) } + List(10) { connection(mail, 80, 30 * HOUR_MS) })
        measure(List(3) { connection(atlas, 200) }, CELLULAR)
        measure(listOf(connection(video, 90, 3 * HOUR_MS)))
    }

    @Test fun `records appear while the screen is open`() {
        val mail = install("Mail")
        openApp()
        see("No measurements yet", "Start measuring")
        measure(listOf(connection(mail, 20), connection(mail, 40), connection(null, 7.5)))
        see("Mail", "30 ms", "2 connections")
        see("Unknown app", "7.5 ms", "1 connection")
    }

    @Test fun `apps are sorted, searched and narrowed to a period and a network`() {
        measureThreeApps()
        openApp()
        see("Mail", "20 ms", "faster")
        fun assertListed(vararg apps: String) = waitFor { rowsWith("connection") == apps.asList() }
        assertListed("Mail", "Atlas", "Video")
        for ((order, apps) in mapOf("Slowest first" to "Atlas Video Mail", "By name" to "Atlas Mail Video")) {
            tap("Sort")
            tap(order)
            assertListed(*apps.split(' ').toTypedArray())
        }
        tap("Hour")
        assertListed("Atlas", "Mail")
        see("Wi-Fi", "20 ms")
        see("Cellular", "200 ms")
        tap("Cellular")
        assertListed("Atlas")
        tap("All networks")
        tap("Search apps")
        type("mai")
        assertListed("Mail")
        type("zebra")
        see("No app matches")
        pressBack()
        assertListed("Atlas", "Mail")
    }

    @Test fun `one app shows its domains, parties and failures, and says what they mean`() {
        // The records must still be in the chart's last bar when it is touched.
        context.clock.skippedMs += HOUR_MS - context.clock.wallMs() % HOUR_MS
        val mail = install("Postbox")
        val own = connection(mail, 20, domain = "imap.postbox.example").copy(tlsHandshakeUs = 45_000)
        val other = connection(mail, 180, domain = "ads.tracker.example")
        measure(
            List(12) { own } + own.copy(kind = Kind.KIND_QUIC, rttUs = 24_000) + other +
                other.copy(outcome = Outcome.OUTCOME_TIMEOUT, rttUs = null) +
                other.copy(outcome = Outcome.OUTCOME_ABORTED, rttUs = null),
        )
        openApp()
        tap("Postbox")
        see("typically takes 20 ms", "quick enough for calls")
        see("Chart of latency over time, between 20 ms and 20 ms").performTouchInput {
            click(percentOffset(0.99f, 0.5f))
        }
        compose.onNodeWithText("ms · 16 connections", substring = true, useUnmergedTree = true).assertExists()
        see("imap.postbox.example", "First party · 13 connections", "20 ms", "45 ms", "24 ms")
        see("ads.tracker.example", "Third party · 3 connections · 1 failed", "180 ms")
        see("No answer", "1")
        tap("Exclude this app")
        assertEquals(setOf(mail.name), app.settings.choices.value.excludedApps)
        tap("Cellular")
        see("No connections here")
    }

    @Test fun `the place and the choices outlast a rotation and the process`() {
        measureThreeApps()
        openApp()
        tap("Week")
        tap("Search apps")
        type("mail")
        tap("Mail")
        for (interruption in listOf(::rotate, ::restoreFromSavedState)) {
            interruption()
            see("Fast · 22 connections")
            see("Week").assertIsSelected()
        }
        tap("Back")
        see("Mail", "22 connections")
        assertAbsent("Atlas")
    }
}
