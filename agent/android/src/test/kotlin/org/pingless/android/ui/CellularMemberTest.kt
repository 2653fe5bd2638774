package org.pingless.android.ui

import android.app.NotificationManager
import androidx.compose.ui.test.assertIsNotEnabled
import androidx.compose.ui.test.performClick
import androidx.work.testing.TestListenableWorkerBuilder
import com.squareup.wire.GrpcStatus
import kotlinx.coroutines.runBlocking
import org.junit.Before
import org.junit.Rule
import org.junit.Test
import org.pingless.android.network.CurrentNetwork
import org.pingless.android.study.RetentionWorker
import org.robolectric.Shadows.shadowOf
import kotlin.test.assertEquals

private const val OVERDUE = "Your study is not getting your records"

/** A volunteer who is never on Wi-Fi. */
internal class CellularMemberTest : ScreenTest() {
    @get:Rule val study = syntheticStudy()
    private val uploaded get() = study.stored.sumOf { it.record_count }
    private val manager get() = context.getSystemService(NotificationManager::class.java)
    private val notifications get() = shadowOf(manager).allNotifications

    @Before fun leaveWifi() {
        context.network.value = CurrentNetwork(CELLULAR)
    }

    private fun measureOnce() = measure(listOf(connection(install("Mail"), 20)), CELLULAR)

    private fun pass(days: Int) = runBlocking {
        context.clock.skippedMs += days * 24 * HOUR_MS
        TestListenableWorkerBuilder<RetentionWorker>(context).build().doWork()
    }

    private fun joinWithWifiOnly() {
        openApp()
        join(study)
        measureOnce()
    }

    @Test fun `joining asks about cellular, and a yes gets the records uploaded`() {
        openApp(linkIntent(study.linkWithoutInvitation))
        tap("Fetch the terms")
        see("2 to 5 MB a month")
        tap("I have read this and agree to take part.")
        see("First choose")
        see("Agree and join").assertIsNotEnabled()
        see("Also cellular, up to 20").performClick()
        rotate()
        tap("Agree and join")
        see("Upload now")
        context.clock.skippedMs += 60_000
        measureOnce()
        runBlocking { app.participation.uploadIfDue() }
        assertEquals(1, uploaded)
    }

    @Test fun `unsent records outlast retention, the member is told, and one tap sends them`() {
        joinWithWifiOnly()
        pass(days = 2)
        assertEquals(0, notifications.size)
        assertAbsent(OVERDUE)
        pass(days = 30)
        assertEquals(emptyList(), stored())
        assertEquals(1, notifications.size)
        see(OVERDUE)
        tap("Apps")
        see(OVERDUE, "Uploads wait for Wi-Fi", "1 record")
        see("Allow cellular, up to 20").performClick()
        waitFor { uploaded == 1 && notifications.isEmpty() }
        assertAbsent(OVERDUE)
        assertEquals(20_000_000, app.settings.choices.value.cellularBytesPerMonth)
    }

    @Test fun `the reminder is repeated only after two weeks, and a loss is admitted`() {
        joinWithWifiOnly()
        pass(days = 31)
        manager.cancelAll()
        measureOnce()
        pass(days = 13)
        assertEquals(0, notifications.size)
        pass(days = 80)
        assertEquals(1, notifications.size)
        see(OVERDUE, "Already lost: 1 record")
    }

    @Test fun `each obstacle is named`() {
        joinWithWifiOnly()
        pass(days = 4)
        tap("Apps")
        app.settings.update { it.copy(cellularBytesPerMonth = 1) }
        see(OVERDUE, "allowance for cellular is used up")
        context.network.value = CurrentNetwork(CELLULAR.copy(roaming = true))
        see(OVERDUE, "while you are roaming")
        context.network.value = CurrentNetwork(WIFI)
        see(OVERDUE, "No upload has run in the background")
        study.terms = study.terms.copy(consent_version = "2")
        runBlocking { app.participation.uploadIfDue() }
        see(OVERDUE, "terms have changed")
        tap("Read the terms")
        tap("I have read this and agree to take part.")
        assertAbsent("May uploads use cellular data?")
        tap("Agree and join")
        see(OVERDUE, "No upload has run in the background")
        study.refuseWith = GrpcStatus.UNAVAILABLE
        tap("Upload now")
        see(OVERDUE, "Try again later")
    }
}
