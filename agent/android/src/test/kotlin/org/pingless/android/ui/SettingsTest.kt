package org.pingless.android.ui

import android.content.Intent
import android.net.Uri
import androidx.compose.ui.test.assertIsOn
import androidx.compose.ui.test.performClick
import androidx.core.content.IntentCompat
import org.junit.Test
import org.pingless.android.tunnel.MeasuringState
import org.robolectric.Shadows.shadowOf
import java.io.File
import java.io.FileNotFoundException
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith

internal class SettingsTest : ScreenTest() {
    private val choices get() = app.settings.choices.value

    @Test fun `apps are excluded, and the limits of uploads and storage chosen`() {
        val bank = install("Bank")
        install("Mail")
        openApp()
        tap("Settings")
        tap("Excluded apps")
        see("Mail")
        tap("Search apps")
        type("ban")
        tap("Bank")
        see("Bank").assertIsOn()
        assertAbsent("Mail")
        tap("Back")
        see("Excluded apps", "1 app")
        tap("Wi-Fi only")
        rotate()
        see("Also cellular, up to 20").performClick()
        tap("Keep records for")
        tap("7 days")
        assertEquals(
            Triple(setOf(bank.name), 20_000_000L, 7),
            Triple(choices.excludedApps, choices.cellularBytesPerMonth, choices.retentionDays),
        )
        app.traffic.addRelayed(73_000_000)
        see("Pingless’s own", "0")
        see("Relayed for other apps", "73")
        tap("Privacy")
        see("It never records content")
    }

    @Test fun `the export reaches the share sheet, and erasing takes it along`() {
        measure(listOf(connection(install("Mail"), 20)))
        transfer(listOf(flow(1, null, null, bytesDown = 54_321)))
        openApp()
        see("Mail")
        tap("Settings")
        fun export(label: String): () -> String {
            tap(label)
            waitFor { shadowOf(activity).peekNextStartedActivity() != null }
            val chooser = shadowOf(activity).nextStartedActivity
            val send = IntentCompat.getParcelableExtra(chooser, Intent.EXTRA_INTENT, Intent::class.java)!!
            val file = IntentCompat.getParcelableExtra(send, Intent.EXTRA_STREAM, Uri::class.java)!!
            return { context.contentResolver.openInputStream(file)!!.reader().use { it.readText() } }
        }
        val shared = export("Export as CSV")
        val sharedFlows = export("Export data use as CSV")
        assertContains(sharedFlows(), "54321")
        assertContains(shared(), ",tcp,example.mail,api.server.example,198.51.100.7,443,wifi,")

        tap("Erase all records")
        tap("Cancel")
        assertEquals(1, stored().size)
        tap("Erase all records")
        tap("Erase")
        see("All records were erased.")
        assertEquals(emptyList(), stored())
        assertFailsWith<FileNotFoundException> { shared() }
        assertFailsWith<FileNotFoundException> { sharedFlows() }
        tap("Export as CSV")
        see("no records to export")
        tap("Apps")
        see("No measurements yet")
        tap("Settings")
        see("Erase all records")
        assertAbsent("no records to export")
    }

    @Test fun `under lockdown the list of exclusions says what they still do`() {
        openApp()
        tap("Start")
        app.measuring.report(MeasuringState.On(lockdown = true, alwaysOn = true), holdsTunnel = true)
        tap("Settings")
        tap("Excluded apps")
        see("All traffic must use the VPN", "are not recorded")
    }

    @Test fun `a damaged store is explained on each tab`() {
        File(context.noBackupFilesDir, "store.sqlite").writeText("This is no database. ".repeat(100))
        openApp()
        see("Trouble with storage", "Erase them in Settings")
        tap("Study")
        assertAbsent("Search apps")
        see("Trouble with storage")
        tap("Settings")
        tap("Export as CSV")
        see("Trouble with storage")
    }
}
