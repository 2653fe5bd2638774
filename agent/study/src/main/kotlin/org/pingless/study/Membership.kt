package org.pingless.study

import okhttp3.HttpUrl.Companion.toHttpUrl
import org.pingless.schema.Batch
import org.pingless.store.AgentException
import org.pingless.store.DeviceClock
import org.pingless.store.Reason
import org.pingless.store.StoreReason
import org.pingless.study.sql.Database
import org.pingless.study.sql.Member

/** Where a device stands in its study, by what the server last said. */
enum class Standing(val isTakingPart: Boolean, internal val reason: StudyReason?) {
    /** The server may or may not know the device. Joining again or leaving settles it. */
    UNCONFIRMED(false, StudyReason.JOIN_UNCONFIRMED),
    ACTIVE(true, null),

    /** Records wait until the volunteer accepts the new terms. */
    CONSENT_CHANGED(true, StudyReason.CONSENT_CHANGED),
    ENDED(false, StudyReason.STUDY_ENDED),
    WITHDRAWN(false, StudyReason.WITHDRAWN),
}

/** The study that a device is in. Until [isConfirmed], the server may or may not know the device. */
class Membership internal constructor(row: Member, clock: DeviceClock) {
    val studyName: String = row.study_name
    val consentVersion: String = row.consent_version
    val withdrawalCode: String = row.withdrawal_code
    val isConfirmed: Boolean = row.consent_boot != null
    val link: JoinLink = row.link

    /** What the volunteer accepted. */
    val terms: Terms = row.acceptedTerms
    val standing: Standing = row.standing

    /** Why the last upload failed; null if it did not. */
    val lastFailure: Reason? = (StudyReason.entries + StoreReason.entries).find { it.name == row.failure }

    /** How long until [Participant.uploadIfDue] tries again after a failure. */
    val retryInMs: Long = row.retryInMs(clock)
    val uploadedRecords: Long = row.uploaded_records
    val lastUploadMs: Long? = row.uploaded_at_ms

    /** How many records the server has yet to acknowledge, and when the oldest was measured. */
    val waitingRecords: Long = row.waiting_records
    val waitingSinceMs: Long? = row.waiting_since_ms

    /** Records that the study will never get, since the last batch. */
    val lostRecords: Long = row.dropped_records
}

internal val Member.link: JoinLink
    get() = JoinLink(grpc_url.toHttpUrl(), web_url.toHttpUrl(), invitation_code, authorities)

internal val Member.acceptedTerms: Terms
    get() = terms?.let(Terms.ADAPTER::decode)
        ?: Terms(name = study_name, consent_version = consent_version)

internal val Member.standing: Standing
    get() = if (consent_boot == null) Standing.UNCONFIRMED else Standing.entries.first { it.reason?.name == halted }

/** Whether the study's end has passed by the device's clock. That may be wrong, so it is only a reason to ask. */
internal fun Member.seemsEnded(clock: DeviceClock) = acceptedTerms.ends_at_s in 1..clock.wallMs() / 1000

/** How long the back-off has left to run. A reboot ends it, since only the time since boot can be relied on. */
internal fun Member.retryInMs(clock: DeviceClock): Long =
    if (retry_boot == clock.bootId) maxOf(0, retry_since_boot_ms - clock.sinceBootMs()) else 0

/** The membership whose key is [keyAlias], which another process may have ended. */
internal fun Database.member(keyAlias: String): Member =
    memberQueries.current().executeAsOneOrNull()?.takeIf { it.key_alias == keyAlias }
        ?: throw AgentException(StudyReason.NOT_JOINED)

internal fun Database.clearFailure() {
    memberQueries.setFailure(null, 0, null, 0)
}

/** Stores [terms] as accepted. A batch that waits under the old ones must keep to both. */
internal fun Database.accept(member: Member, terms: Terms) {
    memberQueries.setTerms(terms.name, terms.consent_version, terms.encode())
    if (member.acceptedTerms.run { domains == terms.domains && facts == terms.facts }) return
    val pending = pendingBatch() ?: return
    val narrowed = BatchBuilder(Allowance(terms)).rebuild(Batch.ADAPTER.decode(pending.encoded))
    pendingBatchQueries.setBatch(narrowed.encode(), narrowed.record_count.toLong())
    memberQueries.removeWaiting(pending.recordCount - narrowed.record_count)
}

/**
 * Updates the member's standing from the server's latest [terms]. Only the volunteer can accept a new consent version.
 */
internal fun Database.review(keyAlias: String, terms: Terms): Member {
    val member = member(keyAlias)
    if (member.standing == Standing.UNCONFIRMED || member.standing == Standing.WITHDRAWN) return member
    val isAccepted = terms.consent_version == member.consent_version
    // Whatever version a server claims, only the volunteer can add a fact.
    if (isAccepted) accept(member, terms.copy(facts = terms.facts.filter { it in member.acceptedTerms.facts }))
    val standing = when {
        terms.ended -> Standing.ENDED
        isAccepted -> Standing.ACTIVE
        else -> Standing.CONSENT_CHANGED
    }
    memberQueries.setHalted(standing.reason?.name)
    return member(keyAlias)
}
