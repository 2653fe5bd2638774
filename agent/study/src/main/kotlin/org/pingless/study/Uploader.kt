package org.pingless.study

import okio.ByteString
import org.pingless.schema.UploadResponse
import org.pingless.store.AgentException
import org.pingless.store.DeviceClock
import org.pingless.study.sql.Member

/** How far an upload has come. The server set aside [rejectedRecords] of the [sentRecords] as impossible. */
data class UploadProgress(val sentRecords: Long = 0, val rejectedRecords: Long = 0, val waitingRecords: Long = 0)

/** A batch that the server has acknowledged, at [timeMs] by the device's clock. */
data class SentBatch(val number: Long, val timeMs: Long, val records: Long, val rejectedRecords: Long, val bytes: Long)

/** One attempt to empty the outbox. Its failure is stored, with the time for the next. */
internal class Uploader(
    private val tables: StudyTables,
    private val clock: DeviceClock,
    private val calls: StudyCalls,
    private val outbox: Outbox,
    private var member: Member,
) {
    private var mayEnrolAgain = true
    private var patienceMs = PATIENCE_MS

    fun run(renumber: Boolean, byteBudget: Long, onProgress: (UploadProgress) -> Unit): UploadProgress = try {
        drain(renumber, byteBudget, onProgress)
    } catch (failure: AgentException) {
        // The first failure is the one to report, and may be the store's own.
        runCatching { remember(failure) }
        throw failure
    }

    private fun drain(renumber: Boolean, byteBudget: Long, onProgress: (UploadProgress) -> Unit): UploadProgress {
        var progress = UploadProgress(waitingRecords = outbox.waitingRecords()).also(onProgress)
        var mayRenumber = renumber
        var challenge = ByteString.EMPTY
        // If the study may have ended or changed its terms, that is checked before any record is sent.
        val isInDoubt = member.standing != Standing.ACTIVE || member.terms == null || member.seemsEnded(clock)
        if (isInDoubt && member.standing != Standing.WITHDRAWN) reviewTerms()
        while (true) {
            val batch = outbox.beginSending(byteBudget - calls.committedBytes) ?: break
            val answer = send(batch) ?: continue
            challenge = answer.challenge
            if (outbox.acknowledge(batch, answer, clock.wallMs())) {
                progress = UploadProgress(
                    sentRecords = progress.sentRecords + batch.recordCount,
                    rejectedRecords = progress.rejectedRecords + answer.rejected_records,
                    waitingRecords = maxOf(0, progress.waitingRecords - batch.recordCount),
                ).also(onProgress)
                patienceMs = PATIENCE_MS
            } else if (mayRenumber) {
                outbox.renumber(batch, answer.highest_batch)
                mayRenumber = false
            } else {
                throw AgentException(StudyReason.SERVER_AHEAD)
            }
        }
        if (byteBudget - calls.committedBytes >= ATTESTATION_BYTES) calls.attest(member, challenge)
        if (member.failure != null) tables.write { clearFailure() }
        return progress.copy(waitingRecords = if (byteBudget == Long.MAX_VALUE) 0 else outbox.waitingRecords())
    }

    /** Sends [batch] once. Null means that it was refused for a cause that is now removed, and should be sent again. */
    private fun send(batch: PendingBatch): UploadResponse? = try {
        calls.upload(member, batch)
    } catch (failure: AgentException) {
        if (!failure.mayHaveTakenEffect) outbox.cancelSending(batch)
        if (!waitOut(failure) && !enrolAgain(failure)) throw failure
        null
    }

    /** Sleeps for as long as the server has asked, if that is short. Returns whether it did. */
    private fun waitOut(failure: AgentException): Boolean {
        val waitMs = jittered(maxOf(failure.retryAfterMs ?: return false, SHORTEST_WAIT_MS))
        if (waitMs > patienceMs) return false
        patienceMs -= waitMs
        try {
            Thread.sleep(waitMs)
        } catch (_: InterruptedException) {
            Thread.currentThread().interrupt()
            return false
        }
        return true
    }

    /**
     * Repeats the enrolment, once, for a server that was restored from a backup and has lost the device or its latest
     * consent. The terms are the accepted ones, so the volunteer need not be asked. Returns whether it did.
     */
    private fun enrolAgain(failure: AgentException): Boolean {
        val mayBeRestored = failure.reason == StudyReason.NOT_ENROLLED || failure.reason == StudyReason.CONSENT_CHANGED
        if (!mayBeRestored || !mayEnrolAgain || member.standing == Standing.WITHDRAWN) return false
        mayEnrolAgain = false
        reviewTerms()
        calls.enrol(member, member.consent_version, member.invitation_code)
        return true
    }

    private fun reviewTerms() {
        val terms = calls.getStudy()
        member = tables.write { review(member.key_alias, terms) }
        member.standing.reason?.let { throw AgentException(it) }
    }

    /** Stores [failure], the time of the next try, and the standing that the failure implies. */
    private fun remember(failure: AgentException) = tables.write {
        val current = member(member.key_alias)
        // A refusal of terms that the volunteer has replaced meanwhile says nothing.
        val halts = Standing.entries.any { it.reason == failure.reason } &&
            current.standing != Standing.WITHDRAWN && current.consent_version == member.consent_version
        if (halts) memberQueries.setHalted(failure.reason.name)
        val dueMs = clock.sinceBootMs() + backOffMs(current.failures, failure.retryAfterMs)
        memberQueries.setFailure(failure.reason.name, current.failures + 1, clock.bootId, dueMs)
    }

    private companion object {
        /** How long one batch may wait for a server that asks for a slower pace. */
        const val PATIENCE_MS = 30_000L
        const val SHORTEST_WAIT_MS = 100L

        /** Phones' chains take up to 5.3 kB before they are compressed. */
        const val ATTESTATION_BYTES = 6_000L
    }
}
