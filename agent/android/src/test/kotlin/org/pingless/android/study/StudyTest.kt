package org.pingless.android.study

import androidx.work.NetworkType
import com.squareup.wire.GrpcStatus
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.runBlocking
import org.junit.Rule
import org.junit.Test
import org.pingless.android.phone.HOME
import org.pingless.android.phone.MOBILE
import org.pingless.android.phone.PhoneTest
import org.pingless.android.phone.TestNetwork
import org.pingless.android.study.Schedule.Companion.UPLOADS
import org.pingless.android.tunnel.MeasuringState
import org.pingless.android.tunnel.StopReason
import org.pingless.schema.IdentifyNetworkResponse
import org.pingless.schema.Isp
import org.pingless.store.AgentException
import org.pingless.study.Standing
import org.pingless.study.StudyReason
import org.pingless.study.TestServer
import org.pingless.study.ownBytes
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertNotNull
import kotlin.test.assertNull
import kotlin.test.assertTrue

internal class StudyTest : PhoneTest() {
    @get:Rule val server = TestServer()

    @Test fun `each validated network is named once, from joining until leaving`() = runBlocking {
        phone.startMeasuring()
        phone.await("the study's state") { app.participation.state.value.isLoaded }
        assertNull(phone.scheduled(UPLOADS))
        assertEquals(0, app.records.read { it.ownBytes().unmetered })

        server.network = IdentifyNetworkResponse(Isp(64500, "ISP 1"), "Credit")
        join()
        phone.await("the ISP") { isp() == "ISP 1" }
        assertEquals("Credit", app.network.current.value?.ispAttribution)
        server.network = IdentifyNetworkResponse(Isp(64501, "ISP 2"))
        phone.network = HOME.copy(signalDbm = -80)
        phone.await("the new signal") { app.network.current.value?.session?.signal_dbm == -80 }
        moveTo(HOME.copy(id = 102, isValidated = false))
        assertNull(isp())
        moveTo(MOBILE)
        phone.await("the next ISP") { isp() == "ISP 2" }

        app.participation.leave()
        moveTo(HOME.copy(id = 103))
        app.measuring.pause()
        phone.awaitEnd(MeasuringState.Paused)
        assertEquals(listOf("GetStudy", "Enrol", "IdentifyNetwork", "IdentifyNetwork", "Leave"), server.methods)
        assertNull(phone.scheduled(UPLOADS))
        assertEquals(emptyMap(), phone.context.keys.pairs)
    }

    @Test fun `scheduled uploads wait for Wi-Fi unless there is an allowance`() = runBlocking {
        phone.network = MOBILE
        join()
        phone.record()
        assertEquals(NetworkType.UNMETERED, phone.scheduled(UPLOADS)?.constraints?.requiredNetworkType)
        phone.runScheduledUpload()
        assertEquals(0, server.sendings.size)

        app.settings.update { it.copy(cellularBytesPerMonth = 1_000_000) }
        phone.await("new constraints") {
            phone.scheduled(UPLOADS)?.constraints?.requiredNetworkType == NetworkType.CONNECTED
        }
        app.participation.uploadIfDue()
        assertEquals(1, server.sendings.size)
        assertEquals(1, app.participation.state.value.membership?.uploadedRecords)
        val spent = app.traffic.traffic.value.ownCellularBytesThisMonth
        assertTrue(spent > 0)

        phone.record()
        phone.context.clock.skippedMs += 5 * 3_600_000
        app.settings.update { it.copy(cellularBytesPerMonth = spent + 10) }
        app.participation.uploadIfDue()
        assertEquals(1, server.sendings.size)

        app.participation.uploadNow()
        assertEquals(2, server.sendings.size)
        assertTrue(app.traffic.traffic.value.ownCellularBytesThisMonth > spent)
    }

    @Test fun `under another VPN, an upload stops when Wi-Fi does`() = runBlocking {
        join()
        phone.connectAnotherVpn()
        phone.record()
        server.onCall = {
            server.onCall = {}
            phone.record()
            phone.network = MOBILE
            runBlocking { app.network.current.first { it?.isCellular == true } }
        }
        phone.runScheduledUpload()
        assertEquals(1, server.sendings.size)
        assertEquals(1, app.participation.read { it.nextUpload() }?.waitingRecords)
    }

    @Test fun `no network is named past another VPN`() = runBlocking {
        join()
        phone.accept()
        phone.connectAnotherVpn()
        app.measuring.onPermissionResult(granted = true)
        phone.awaitEnd(MeasuringState.Stopped(StopReason.ANOTHER_VPN))
        assertEquals(listOf("GetStudy", "Enrol"), server.methods)
    }

    @Test fun `a changed consent stops the uploads until it is accepted`() = runBlocking {
        join()
        phone.record()
        server.terms = server.terms.copy(consent_version = "v2")
        phone.runScheduledUpload()
        with(app.participation.state.value) {
            assertEquals(Standing.CONSENT_CHANGED, membership?.standing)
            assertEquals(StudyReason.CONSENT_CHANGED, lastFailure?.reason)
            assertNull(uploading)
        }
        assertNull(phone.scheduled(UPLOADS))

        app.participation.acceptChangedTerms(app.participation.fetchChangedTerms())
        assertEquals("v2", app.participation.state.value.membership?.consentVersion)
        phone.runScheduledUpload()
        assertEquals(1, app.participation.state.value.membership?.uploadedRecords)
    }

    @Test fun `leaving fails while the server is down, and forgetting does not`() = runBlocking {
        join()
        server.refuseWith = GrpcStatus.UNAVAILABLE
        assertEquals(StudyReason.UNAVAILABLE, assertFailsWith<AgentException> { app.participation.leave() }.reason)
        assertNotNull(app.participation.state.value.membership)
        app.participation.forget()
        assertNull(app.participation.state.value.membership)
    }

    private suspend fun join() = app.participation.join(server.link, app.participation.fetchTerms(server.link))

    private fun isp() = app.network.current.value?.session?.isp?.name

    /** The first news may only be that [network] is connected, while the one before is still the default. */
    private fun moveTo(network: TestNetwork) {
        phone.network = network
        phone.await("the new network") { app.network.current.value?.handle == network.network }
    }
}
