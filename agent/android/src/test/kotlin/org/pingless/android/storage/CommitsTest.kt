package org.pingless.android.storage

import android.content.Context
import android.content.Intent
import android.os.Looper
import kotlinx.coroutines.runBlocking
import org.junit.After
import org.junit.Rule
import org.junit.Test
import org.pingless.android.ui.ScreenTest
import org.pingless.android.ui.WIFI
import org.pingless.android.ui.connection
import org.pingless.android.ui.install
import org.pingless.android.ui.join
import org.pingless.android.ui.stored
import org.pingless.android.ui.syntheticStudy
import org.robolectric.Shadows.shadowOf
import kotlin.test.assertEquals

/** When records that a running writer holds reach the store. */
internal class CommitsTest : ScreenTest() {
    @get:Rule val study = syntheticStudy()
    private val writer by lazy { app.records.newWriter(WIFI, networkKey = null) }

    private fun submit() = writer.submit(connection(install("Mail"), 20))

    @After fun closeWriter() = writer.close()

    @Test fun `commits are a minute apart, except while a screen shows results`() {
        submit()
        assertEquals(60_000L to emptyList(), writer.delayMs to stored())
        openApp()
        see("Mail", "1 connection")
        assertEquals(2_000, writer.delayMs)
        tap("Settings")
        waitFor { writer.delayMs == 60_000L }
        tap("Apps")
        tap("Mail")
        see("typically takes")
        assertEquals(2_000, writer.delayMs)
        hideApp()
        waitFor { writer.delayMs == 60_000L }
    }

    @Test fun `the next upload, an upload and leaving all take in the records that wait for a commit`() {
        openApp()
        join(study)
        submit()
        tap("Next upload")
        see("In this upload", "1 record")
        submit()
        runBlocking { app.participation.uploadIfDue() }
        assertEquals(2, study.stored.sumOf { it.record_count })
        submit()
        runBlocking { app.participation.leave() }
        writer.close()
        assertEquals(emptyList(), stored())
    }

    @Test fun `erased records do not come back with the next commit`() {
        submit()
        runBlocking { app.records.erase() }
        writer.close()
        assertEquals(emptyList(), stored())
    }

    @Test fun `powering off loses no record`() {
        submit()
        context.sendBroadcast(Intent(Intent.ACTION_SHUTDOWN))
        shadowOf(Looper.getMainLooper()).idle()
        assertEquals(1, stored().size)
    }

    @Test fun `a fast download is saved once a minute`() {
        fun saved() = context.getSharedPreferences("traffic", Context.MODE_PRIVATE).getLong("relayed_bytes", 0)
        repeat(3) { app.traffic.addRelayed(50_000_000) }
        assertEquals(0, saved())
        context.clock.skippedMs += 60_000
        repeat(3) { app.traffic.addRelayed(50_000_000) }
        assertEquals(200_000_000, saved())
    }
}
