package org.pingless.study

import okio.Buffer
import okio.ByteString
import okio.ByteString.Companion.toByteString
import org.pingless.schema.AttestRequest
import org.pingless.schema.Attestation
import org.pingless.schema.Departure
import org.pingless.schema.EnrolRequest
import org.pingless.schema.Enrolment
import org.pingless.schema.Fact
import org.pingless.schema.GetPublishedRequest
import org.pingless.schema.GetPublishedResponse
import org.pingless.schema.GetStudyRequest
import org.pingless.schema.IdentifyNetworkRequest
import org.pingless.schema.IdentifyNetworkResponse
import org.pingless.schema.LeaveRequest
import org.pingless.schema.Signed
import org.pingless.schema.Upload
import org.pingless.schema.UploadRequest
import org.pingless.schema.UploadResponse
import org.pingless.store.AgentException
import org.pingless.store.DeviceClock
import org.pingless.study.sql.Member
import java.io.Closeable
import java.io.IOException
import java.security.GeneralSecurityException
import java.security.ProviderException

/** The calls of study.proto, signed where they must be, on one connection. */
internal class StudyCalls(
    private val server: StudyServer,
    private val keys: DeviceKeys,
    private val clock: DeviceClock,
    private val device: DeviceFacts,
) : Closeable by server {
    /** The bytes of the calls so far, and the most that another can cost beyond its message. */
    val committedBytes: Long get() = server.spentBytes + server.overheadBytes

    fun getStudy(): Terms = server.call({ GetStudy() }, GetStudyRequest())

    /** Returns the server's challenge for [attest], which may be empty. */
    fun enrol(member: Member, consentVersion: String, invitationCode: String): ByteString {
        val enrolment = Enrolment(
            consent_version = consentVersion,
            platform = device.platform,
            platform_version = device.platformVersion,
            model = device.model,
            agent_version = device.agentVersion,
            invitation_code = invitationCode,
            withdrawal_code_hash = WithdrawalCode.hash(member.withdrawal_code),
        )
        return server.call({ Enrol() }, EnrolRequest(member.sign("pingless.v1.enrol", enrolment.encode()))).challenge
    }

    /**
     * Answers a [challenge], if there is one and the volunteer has agreed to attestation. It never fails: the device
     * takes part without a grade, and the server asks again with a later upload.
     */
    fun attest(member: Member, challenge: ByteString) {
        if (challenge.size == 0 || Fact.FACT_ATTESTATION !in member.acceptedTerms.facts) return
        val bound = Buffer().writeUtf8(ATTEST).writeByte(0).write(member.public_key).write(challenge).sha256()
        val certificates = orNull { keys.attempt { attest(bound.toByteArray()) } }.orEmpty()
        val attestation = Attestation(challenge, certificates.map { it.toByteString() })
        orNull { server.call({ Attest() }, AttestRequest(member.sign(ATTEST, attestation.encode()))) }
    }

    fun upload(member: Member, batch: PendingBatch): UploadResponse {
        val boot = bootNumber(member.public_key, clock.bootId)
        val upload = Upload(batch.encoded.toByteString(), boot, (clock.sinceBootMs() + 500) / 1000)
        val answer = server.call({ Upload() }, UploadRequest(member.sign("pingless.v1.upload", upload.encode())))
        if (answer.highest_batch >= batch.number) return answer
        throw AgentException(StudyReason.NO_ANSWER, "it did not store the batch")
    }

    fun leave(member: Member) {
        server.call({ Leave() }, LeaveRequest(member.sign("pingless.v1.leave", Departure().encode())))
    }

    fun identifyNetwork(question: NetworkQuestion): IdentifyNetworkResponse =
        server.call({ IdentifyNetwork() }, IdentifyNetworkRequest(question.commitment))

    fun getPublished(): GetPublishedResponse = server.call({ GetPublished() }, GetPublishedRequest())

    private fun Member.sign(purpose: String, payload: ByteArray): Signed {
        val message = Buffer().writeUtf8(purpose).writeByte(0).write(payload).readByteArray()
        val signature = keys.attempt { sign(key_alias, message) }
        return Signed(public_key.toByteString(), payload.toByteString(), signature.toByteString())
    }

    private fun <T> orNull(action: () -> T): T? = try {
        action()
    } catch (_: AgentException) {
        null
    }

    private companion object {
        const val ATTEST = "pingless.v1.attest"
    }
}

internal fun <T> DeviceKeys.attempt(action: DeviceKeys.() -> T): T = try {
    action()
} catch (failure: IOException) {
    throw AgentException(StudyReason.KEY_FAILED, failure.message, failure)
} catch (failure: GeneralSecurityException) {
    throw AgentException(StudyReason.KEY_FAILED, failure.message, failure)
} catch (failure: ProviderException) {
    // Android's Keystore reports a busy or broken chip so.
    throw AgentException(StudyReason.KEY_FAILED, failure.message, failure)
}
