package org.pingless.study

import okhttp3.HttpUrl.Companion.toHttpUrl
import okio.Buffer
import okio.ByteString.Companion.toByteString
import org.pingless.schema.Departure
import org.pingless.schema.EnrolRequest
import org.pingless.schema.Enrolment
import org.pingless.schema.GetStudyRequest
import org.pingless.schema.GetStudyResponse
import org.pingless.schema.LeaveRequest
import org.pingless.schema.Signed
import org.pingless.schema.Upload
import org.pingless.schema.UploadRequest
import org.pingless.schema.UploadResponse
import org.pingless.study.sql.Frozen
import org.pingless.study.sql.Member
import java.io.IOException
import java.security.GeneralSecurityException
import java.util.UUID

/** The study that a device is in. Until [isConfirmed], the server may or may not know the device. */
class Membership internal constructor(row: Member) {
    val studyName: String = row.study_name
    val grpcUrl: String = row.grpc_url
    val webUrl: String = row.web_url
    val consentVersion: String = row.consent_version
    val withdrawalCode: String = row.withdrawal_code
    val isConfirmed: Boolean = row.consent_boot != null
}

/** How far an upload has come. The server set aside [rejectedRecords] of the [sentRecords] as impossible. */
data class UploadProgress(val sentRecords: Long = 0, val rejectedRecords: Long = 0, val waitingRecords: Long = 0)

/** A device's dealings with a study. Calls block, and fail with a [StudyException]. */
class Participant(
    private val store: Store,
    private val keys: DeviceKeys,
    private val clock: DeviceClock,
    private val device: DeviceFacts,
) {
    val membership: Membership? get() = member()?.let(::Membership)

    /** Fetches what the volunteer must see before [join]. The request says nothing about the device. */
    fun describe(link: JoinLink): GetStudyResponse {
        member()?.checkIsIn(link)
        return StudyServer(link.grpc).use { it.call({ GetStudy() }, GetStudyRequest()) }
    }

    /**
     * Records the volunteer's consent to [study]. Repeating it keeps the key and the withdrawal code.
     * Both are stored before the server hears of them, so a device whose answer was lost can still leave.
     */
    fun join(link: JoinLink, study: GetStudyResponse): Membership {
        val earlier = member()
        val member = earlier ?: createMember(link, study)
        member.checkIsIn(link)
        try {
            enrol(member, link, study)
        } catch (failure: StudyException) {
            if (earlier == null && !failure.mayHaveTakenEffect) end(member, onlyUnconfirmed = true)
            throw failure
        }
        return store.write {
            val current = memberQueries.current().executeAsOneOrNull()?.takeIf { it.key_alias == member.key_alias }
                ?: throw StudyException(Reason.NOT_JOINED)
            if (current.consent_boot == null) {
                memberQueries.confirm(clock.bootId, clock.sinceBootMs(), recordQueries.lastId().executeAsOne())
            }
            memberQueries.setStudy(study.name, study.consent_version, link.web.toString())
            Membership(memberQueries.current().executeAsOne())
        }
    }

    /**
     * Returns once the server has acknowledged all that was waiting. After a failure the rest keeps waiting.
     *
     * @param renumber overrides [Reason.SERVER_AHEAD], at the risk of sending what another copy has sent.
     */
    fun upload(renumber: Boolean = false, onProgress: (UploadProgress) -> Unit = {}): UploadProgress {
        val member = member() ?: throw StudyException(Reason.NOT_JOINED)
        if (member.consent_boot == null) throw StudyException(Reason.JOIN_UNCONFIRMED)
        val outbox = Outbox(store, member.key_alias, device.agentVersion)
        var progress = UploadProgress(waitingRecords = outbox.waitingRecords()).also(onProgress)
        var mayRenumber = renumber
        StudyServer(member.grpc_url.toHttpUrl()).use { server ->
            while (true) {
                val batch = outbox.beginSending() ?: return progress.copy(waitingRecords = 0)
                val answer = try {
                    send(server, member, batch)
                } catch (failure: StudyException) {
                    if (!failure.mayHaveTakenEffect) outbox.cancelSending(batch)
                    throw failure
                }
                if (outbox.acknowledge(batch, answer)) {
                    progress = UploadProgress(
                        sentRecords = progress.sentRecords + batch.record_count,
                        rejectedRecords = progress.rejectedRecords + answer.rejected_records,
                        waitingRecords = maxOf(0, progress.waitingRecords - batch.record_count),
                    ).also(onProgress)
                } else if (mayRenumber) {
                    outbox.renumber(batch, answer.highest_batch)
                    mayRenumber = false
                } else {
                    throw StudyException(Reason.SERVER_AHEAD)
                }
            }
        }
    }

    /** Deletes the device's data on the server and, only once that is certain, its key and all its records here. */
    fun leave() {
        val member = member() ?: throw StudyException(Reason.NOT_JOINED)
        val request = LeaveRequest(member.sign("pingless.v1.leave", Departure().encode()))
        try {
            StudyServer(member.grpc_url.toHttpUrl()).use { it.call({ Leave() }, request) }
        } catch (failure: StudyException) {
            if (failure.reason != Reason.NOT_ENROLLED && failure.reason != Reason.WITHDRAWN) throw failure
        }
        end(member, eraseRecords = true)
    }

    /** Ends the membership without telling the server. The device's records stay, and no later study gets them. */
    fun forget() = end(member() ?: throw StudyException(Reason.NOT_JOINED))

    private fun member(): Member? = store.read { memberQueries.current().executeAsOneOrNull() }

    private fun Member.checkIsIn(link: JoinLink) {
        if (grpc_url != link.grpc.toString()) throw StudyException(Reason.IN_ANOTHER_STUDY, study_name)
    }

    private fun createMember(link: JoinLink, study: GetStudyResponse): Member = store.write {
        val current = memberQueries.current()
        if (current.executeAsOneOrNull() == null) {
            val alias = UUID.randomUUID().toString()
            memberQueries.add(
                key_alias = alias,
                public_key = withKeys { create(alias) }.encoded,
                withdrawal_code = WithdrawalCode.draw(),
                grpc_url = link.grpc.toString(),
                web_url = link.web.toString(),
                study_name = study.name,
                consent_version = study.consent_version,
            )
        }
        current.executeAsOne()
    }

    private fun enrol(member: Member, link: JoinLink, study: GetStudyResponse) {
        val enrolment = Enrolment(
            consent_version = study.consent_version,
            platform = device.platform,
            platform_version = device.platformVersion,
            model = device.model,
            agent_version = device.agentVersion,
            invitation_code = link.invitationCode,
            withdrawal_code_hash = WithdrawalCode.hash(member.withdrawal_code),
        )
        val request = EnrolRequest(member.sign("pingless.v1.enrol", enrolment.encode()))
        StudyServer(link.grpc).use { it.call({ Enrol() }, request) }
    }

    private fun send(server: StudyServer, member: Member, batch: Frozen): UploadResponse {
        val boot = bootNumber(member.public_key, clock.bootId)
        val upload = Upload(batch.batch.toByteString(), boot, (clock.sinceBootMs() + 500) / 1000)
        val answer = server.call({ Upload() }, UploadRequest(member.sign("pingless.v1.upload", upload.encode())))
        if (answer.highest_batch < batch.number) throw StudyException(Reason.NO_ANSWER, "it did not store the batch")
        return answer
    }

    private fun end(member: Member, eraseRecords: Boolean = false, onlyUnconfirmed: Boolean = false) {
        val ended = store.write {
            val current = memberQueries.current().executeAsOneOrNull()
            if (current?.key_alias != member.key_alias) return@write false
            if (onlyUnconfirmed && current.consent_boot != null) return@write false
            memberQueries.clear()
            frozenQueries.clear()
            sessionQueries.clearNumbers()
            coverageQueries.stopWaitingThrough(Long.MAX_VALUE)
            if (eraseRecords) {
                recordQueries.deleteThrough(Long.MAX_VALUE)
                coverageQueries.deleteThrough(Long.MAX_VALUE)
                sessionQueries.deleteUnused()
                clockQueries.deleteUnused()
                ledgerQueries.setDropped(0)
            }
            true
        }
        if (ended) withKeys { delete(member.key_alias) }
    }

    private fun Member.sign(purpose: String, payload: ByteArray): Signed {
        val message = Buffer().writeUtf8(purpose).writeByte(0).write(payload).readByteArray()
        val signature = withKeys { sign(key_alias, message) }
        return Signed(public_key.toByteString(), payload.toByteString(), signature.toByteString())
    }

    private fun <T> withKeys(action: DeviceKeys.() -> T): T = try {
        keys.action()
    } catch (failure: IOException) {
        throw StudyException(Reason.KEY_FAILED, failure.message, failure)
    } catch (failure: GeneralSecurityException) {
        throw StudyException(Reason.KEY_FAILED, failure.message, failure)
    }
}
