package org.pingless.study

import com.squareup.wire.GrpcStatus
import okio.Buffer
import okio.ByteString
import okio.ByteString.Companion.encodeUtf8
import org.pingless.schema.Attestation
import org.pingless.schema.Batch
import org.pingless.schema.Fact
import org.pingless.schema.IdentifyNetworkResponse
import org.pingless.schema.Isp
import org.pingless.schema.Session
import org.pingless.store.OpenSession
import java.security.ProviderException
import kotlin.test.Test
import kotlin.test.assertEquals

/** The proofs of networks and the attestation of the key. */
class ProvenanceTest : StudyScene() {
    private val cable = Isp(64500, "Cable", "DE")
    private val home = OpenSession(Session(), "home")
    private val publicKey get() = server.enrolments.keys.last()
    private val lastSession get() = Batch.ADAPTER.decode(server.sendings.last().batch).sessions.single()

    private fun answer(seal: String, isp: Isp = cable) {
        server.network = IdentifyNetworkResponse(isp, seal = seal.encodeUtf8())
        participant.identifyNetwork("home")
    }

    /** Uploads one more record from [home], and returns its session's seals. */
    private fun uploadedSeals(): List<String> {
        device.measure(listOf(1), home)
        participant.upload()
        return lastSession.isp_proofs.map { it.substring(10).utf8() }
    }

    private fun pass(days: Int) {
        device.clock.uptimeMs += days * 86_400_000L
    }

    private fun hash(purpose: String, vararg parts: ByteString) =
        Buffer().writeUtf8(purpose).writeByte(0).apply { parts.forEach(::write) }.sha256()

    private fun askForAttestation() {
        server.terms = server.terms.copy(facts = listOf(Fact.FACT_ATTESTATION))
        server.challenge = "challenge".encodeUtf8()
        device.keys.chainFor = { listOf(it) }
    }

    @Test fun `no two calls look alike, and only the upload shows whose each was`() {
        join()
        answer("seal")
        participant.identifyNetwork("work")
        assertEquals(listOf("seal"), uploadedSeals())
        val salt = server.stored.single().sessions.single().isp_proofs.single().substring(0, 10)
        assertEquals(hash("pingless.v1.network", publicKey.sha256().substring(0, 16), salt), server.commitments[0])
        assertEquals(2, server.commitments.distinct().size)
    }

    @Test fun `a long session has its proof renewed, and keeps those that waiting records need`() {
        join()
        device.measure(listOf(1), home)
        for (day in 0..9) {
            answer("day $day")
            pass(1)
        }
        assertEquals(listOf(0, 3, 6, 9).map { "day $it" }, uploadedSeals())
        pass(2)
        answer("day 12")
        assertEquals(listOf("day 9", "day 12"), uploadedSeals())
        pass(3)
        answer("another's", Isp(64501, "Backup line", "DE"))
        assertEquals(listOf("day 9", "day 12"), uploadedSeals())
    }

    @Test fun `the next study gets no proof of the last, and names the open session itself`() {
        join()
        answer("first study")
        uploadedSeals()
        participant.forget()
        join()
        assertEquals(emptyList(), uploadedSeals())
        answer("second study", cable.copy(name = "Cable Ltd"))
        assertEquals(listOf("second study"), uploadedSeals())
        assertEquals("Cable Ltd", lastSession.isp?.name)
    }

    @Test fun `a challenge is answered for this key alone, on joining and after an upload`() {
        askForAttestation()
        assertEquals(listOf("GetStudy", "Enrol", "Attest"), callsOf { join() })
        device.measure(1)
        assertEquals(listOf("Upload", "Attest"), callsOf { participant.upload() })
        val bound = hash("pingless.v1.attest", publicKey, server.challenge)
        assertEquals(List(2) { Attestation(server.challenge, listOf(bound)) }, server.attestations)
    }

    @Test fun `nothing is attested under terms that do not name it`() {
        askForAttestation()
        server.terms = server.terms.copy(facts = emptyList())
        assertEquals(listOf("GetStudy", "Enrol"), callsOf { join() })
    }

    @Test fun `a phone joins and uploads although its key store or the call fails`() {
        askForAttestation()
        device.keys.chainFor = { throw ProviderException("out of keys") }
        assertEquals(Standing.ACTIVE, join().standing)
        assertEquals(listOf(Attestation(server.challenge)), server.attestations)
        server.onCall = { server.refuseWith = GrpcStatus.UNAVAILABLE.takeIf { server.methods.last() == "Attest" } }
        device.measure(1)
        assertEquals(1, participant.upload().sentRecords)
        assertEquals("Attest" to null, server.methods.last() to membership.lastFailure)
    }
}
