package org.pingless.android.ui

import android.content.ClipboardManager
import android.content.Intent
import androidx.compose.ui.test.assertIsNotEnabled
import androidx.compose.ui.test.assertIsOff
import androidx.compose.ui.test.assertIsOn
import com.squareup.wire.GrpcStatus
import kotlinx.coroutines.runBlocking
import org.junit.Rule
import org.junit.Test
import org.pingless.schema.GetPublishedResponse
import org.pingless.schema.Isp
import org.pingless.schema.OwnerKind
import org.pingless.schema.PublishedGroup
import java.io.File
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertNotNull
import kotlin.test.assertNull

private const val TICK = "I have read this and agree to take part."

internal class StudyTest : ScreenTest() {
    @get:Rule val study = syntheticStudy()

    @get:Rule val otherStudy = syntheticStudy()
    private val membership get() = app.participation.state.value.membership

    private fun joinAndMeasure() {
        openApp()
        join(study)
        measure(listOf(connection(install("Mail"), 20, domain = "imap.mail.example")))
    }

    @Test fun `a link contacts nobody until asked, and joins only after a tick and a yes`() {
        val intent = linkIntent(study.linkWithoutInvitation)
        assertNotNull(Intent(intent).addCategory(Intent.CATEGORY_BROWSABLE).resolveActivity(context.packageManager))
        openApp(intent, isFirstRun = true)
        tap("Agree and start measuring")
        see("127.0.0.1")
        see("Trial without encryption")
        restoreFromSavedState()
        see("Fetch the terms")
        assertEquals(emptyList(), study.methods)

        tap("Fetch the terms")
        see("We measure how long apps wait")
        see("Agree and join").assertIsNotEnabled()
        tap("Wi-Fi only")
        tap(TICK)
        rotate()
        see(TICK).assertIsOn()
        assertEquals(listOf("GetStudy"), study.methods)
        tap("Agree and join")
        see("Upload now")
        assertEquals("1", study.acceptedVersion)
        rotate()
        see("Upload now")
    }

    @Test fun `an app is compared with others on the same provider, only when asked`() {
        openApp()
        join(study)
        val mail = install("Mail")
        measure(listOf(connection(mail, 20), connection(mail, 40)), WIFI.copy(isp = Isp(1, "Example Fibre", "SG")))
        measure(listOf(connection(mail, 500)), CELLULAR.copy(isp = Isp(2, "Small Mobile", "SG")))
        tap("Apps")
        tap("Mail")
        see("Others on your provider")
        assertEquals(emptyList(), study.methods.filter { it == "GetPublished" })
        tap("Compare")
        see("has not published any figures")

        val groups = listOf("Example Fibre" to 25, "Far Cable" to 90).map { (isp, ms) ->
            PublishedGroup(mail.name, isp, "SG", devices = 15, median_ms = ms)
        }
        study.published = GetPublishedResponse("2024-01", synthetic = true, groups = groups)
        tap("Compare again")
        see("At least 15 devices")
        see("Your median", "30 ms")
        see("Others’ median", "25 ms")
        see("figures are synthetic")

        study.refuseWith = GrpcStatus.UNAVAILABLE
        tap("Compare again")
        see("could not be fetched")
    }

    @Test fun `a second link inherits neither the terms nor the tick of the first`() {
        openApp(linkIntent(study.linkWithoutInvitation))
        tap("Fetch the terms")
        tap(TICK)
        receiveLink(otherStudy.linkWithoutInvitation)
        see("Fetch the terms")
        assertEquals(emptyList(), otherStudy.methods)
        tap("Fetch the terms")
        see(TICK).assertIsOff()

        tap("Wi-Fi only")
        tap(TICK)
        otherStudy.terms = otherStudy.terms.copy(consent_version = "2")
        tap("Agree and join")
        see("They changed while you were reading")
        tap("Fetch the terms")
        see(TICK).assertIsOff()
        assertNull(membership)
    }

    @Test fun `an ended study can be left with its data in place, and a withdrawn phone is told so`() {
        joinAndMeasure()
        see("no new records until you start measuring")
        assertAbsent("Leave without deleting")
        study.refuseWith = GrpcStatus.PERMISSION_DENIED
        tap("Upload now")
        see("You have been withdrawn", "Leave the study to finish")
        assertAbsent("Next upload")
        tap("Leave the study")
        tap("Leave and delete")
        see("You are not in a study")

        join(otherStudy)
        otherStudy.terms = otherStudy.terms.copy(ended = true)
        runBlocking { app.participation.fetchChangedTerms().also { app.participation.refresh() } }
        see("The study has ended", "To join another study")
        assertAbsent("Next upload")
        tap("Leave without deleting")
        tap("Leave anyway")
        see("You are not in a study")
        assertFalse("Leave" in otherStudy.methods)
    }

    @Test fun `a link is found in a pasted message, and anything else is explained`() {
        openApp()
        tap("Study")
        type("https://study.example")
        tap("Continue")
        see("This is not a study’s link")
        type("Please join: <${study.linkWithoutInvitation}>. Thanks!")
        tap("Continue")
        study.stop()
        tap("Fetch the terms")
        see("Could not fetch the terms", "cannot be reached")
        receiveLink("pingless://join?grpc=${"x".repeat(600_000)}")
        see("Cannot join", "not a study’s link")
    }

    @Test fun `a study that has ended, or needs an invitation, cannot be joined`() {
        openApp()
        val obstacles = mapOf(
            study.terms.copy(ended = true) to "takes no more members",
            study.terms.copy(invitation_required = true) to "needs a valid invitation",
        )
        for ((terms, advice) in obstacles) {
            study.terms = terms
            receiveLink(study.linkWithoutInvitation)
            tap("Fetch the terms")
            see("Cannot join", advice)
            see("What Pingless will send")
            assertAbsent(TICK)
            tap("Back")
            see("You are not in a study")
        }
    }

    @Test fun `the next upload is shown as the server then gets it`() {
        val browser = install("Web", kind = OwnerKind.OWNER_KIND_BROWSER)
        measure(listOf(connection(install("Early"), 10, domain = "before.example")))
        joinAndMeasure()
        measure(listOf(connection(browser, 30, domain = "private.example")))
        tap("Past uploads")
        see("Nothing uploaded yet")
        tap("Back")
        tap("Next upload")
        see("In this upload", "2 records")
        tap("imap.mail.example")
        see("imap.mail.example", "ip: 198.51.100.7", "rtt_ms: 20.000")
        tap("No name is sent")
        see("example.web", "rtt_ms: 30.000")
        assertAbsent("private.example")
        assertAbsent("before.example")
        tap("Back")
        tap("Upload now")
        see("Uploaded", "2 records")
        assertEquals(2, study.stored.sumOf { it.record_count })
        tap("Past uploads")
        see("2 records")
        tap("Back")
        tap("Next upload")
        see("Nothing is waiting")
    }

    @Test fun `changed terms stop uploads until they are read and accepted`() {
        joinAndMeasure()
        study.terms = study.terms.copy(consent_text = "Now with more.", consent_version = "2")
        tap("Upload now")
        see("The terms have changed")
        tap("Read the terms")
        see("Now with more.")
        assertEquals("1", study.acceptedVersion)
        tap(TICK)
        tap("Agree and join")
        see("Upload now")
        assertEquals("2", study.acceptedVersion)
        tap("Agreed terms")
        see("Now with more.")
    }

    @Test fun `a member needs no invitation to accept changed terms`() {
        joinAndMeasure()
        study.terms = study.terms.copy(consent_version = "2", invitation_required = true)
        tap("Upload now")
        tap("Read the terms")
        tap(TICK)
        tap("Agree and join")
        see("Upload now")
        assertEquals("2", study.acceptedVersion)
    }

    @Test fun `leaving deletes on the server and here, and says so when it could not`() {
        joinAndMeasure()
        receiveLink(otherStudy.linkWithoutInvitation)
        see("already in another study")
        tap("Back")
        study.refuseWith = GrpcStatus.UNAVAILABLE
        tap("Upload now")
        see("Records are waiting", "Try again later")
        tap("Leave the study")
        tap("Leave and delete")
        see("You have not left yet")
        assertEquals(1, stored().size)
        study.refuseWith = null
        tap("Leave the study")
        tap("Leave and delete")
        see("You are not in a study")
        assertEquals("Leave", study.methods.last())
        assertEquals(emptyList(), stored() + otherStudy.methods)
    }

    @Test fun `after a damaged store is erased, the volunteer has the same code and can leave`() {
        joinAndMeasure()
        val code = checkNotNull(membership).withdrawalCode
        File(context.noBackupFilesDir, "store.sqlite").writeText("This is no database. ".repeat(1000))
        tap("Settings")
        tap("Erase all records")
        tap("Erase")
        tap("Study")
        see("has not confirmed")
        see(code)
        tap("Leave the study")
        tap("Leave and delete")
        see("You are not in a study")
        assertEquals("Leave", study.methods.last())
    }

    @Test fun `the withdrawal code can be copied, and is shown again before leaving a dead server`() {
        joinAndMeasure()
        val code = checkNotNull(membership).withdrawalCode
        see(code)
        see("give it to the researchers (team@study.example)")
        tap("Copy code and contact")
        val copied = context.getSystemService(ClipboardManager::class.java).primaryClip!!.getItemAt(0).text
        assertEquals("$code\nteam@study.example", copied)
        study.stop()
        tap("Leave the study")
        tap("Leave and delete")
        tap("Leave without deleting")
        see("your data stays on the server", code)
        tap("Leave anyway")
        see("You are not in a study")
        assertNull(membership)
    }
}
