package org.pingless.linux.cli

import org.pingless.linux.state.StateFolder
import org.pingless.store.AgentException
import org.pingless.store.StoreReason
import org.pingless.study.StudyReason

private const val DETAIL_LIMIT = 300

/** Names the cause of a failure and, where there is one, the way out. */
internal fun explain(failure: Exception, state: StateFolder): String {
    if (failure !is AgentException) return failure.message ?: failure.toString()
    val detail = failure.detail?.let { " (${it.take(DETAIL_LIMIT)})" }.orEmpty()
    return when (val reason = failure.reason) {
        is StoreReason -> explainStore(reason, detail, state)
        is StudyReason -> explainStudy(reason, detail, state, failure.retryAfterMs)
        else -> "$reason$detail"
    }
}

private fun explainStore(reason: StoreReason, detail: String, state: StateFolder) = when (reason) {
    StoreReason.STORE_TOO_NEW -> "a newer pingless-agent wrote the store in ${state.path}; upgrade, or use --state"

    StoreReason.STORE_FAILED -> "cannot use the store in ${state.path}$detail"

    StoreReason.STORE_DAMAGED ->
        "the store in ${state.path} is damaged$detail; delete store.sqlite there to start a new one, " +
            "and `join` again, or `leave`"
}

private fun explainStudy(reason: StudyReason, detail: String, state: StateFolder, retryAfterMs: Long?) = when (reason) {
    StudyReason.BAD_LINK -> "this is not a study's link$detail; give the whole link, in quotes"

    StudyReason.KEY_FAILED -> "cannot use the device's key in ${state.path}$detail"

    StudyReason.NOT_JOINED -> "this device has not joined a study; see `pingless-agent join --help`"

    StudyReason.JOIN_UNCONFIRMED -> "the server has not confirmed this device's joining; run `join` again, or `leave`"

    StudyReason.IN_ANOTHER_STUDY -> "this device is already in another study$detail; `leave` it first, or use --state"

    StudyReason.UNREACHABLE -> "cannot reach the study's server$detail"

    StudyReason.TLS_FAILED ->
        "cannot make a secure connection to the study's server$detail; " +
            "if the study has a certificate authority of its own, name it with `join --ca FILE`"

    StudyReason.BAD_CERTIFICATE_FILE -> "cannot read the PEM certificates of --ca or SSL_CERT_FILE$detail"

    StudyReason.NO_ANSWER -> "no valid answer came from the study's server$detail"

    StudyReason.UNAVAILABLE -> "the study's server is unavailable$detail; try again later"

    StudyReason.SIGNATURE_REFUSED -> "the study's server refused this device's signature$detail"

    StudyReason.MESSAGE_REFUSED -> "the study's server refused the request$detail"

    StudyReason.OVER_LIMIT -> when (retryAfterMs) {
        null -> "the request is over a limit of the study's server$detail"
        else -> "the study's server asks for a pause$detail; try again in ${(retryAfterMs + 999) / 1000} s"
    }

    StudyReason.INVITATION_REFUSED ->
        "the study needs an invitation code, and this link has no valid one; ask the study for its link"

    StudyReason.STUDY_ENDED -> "the study has ended and takes no more records; `leave` still deletes what it holds"

    StudyReason.NOT_ENROLLED -> "the study's server does not know this device; run `join` again, or `leave`"

    StudyReason.WITHDRAWN -> "this device was withdrawn from the study; run `leave`, or `join` to start afresh"

    StudyReason.CONSENT_CHANGED -> "the study's consent text has changed; uploads wait until you `join` again"

    StudyReason.SERVER_AHEAD ->
        "the server holds batches from another copy of ${state.path}; " +
            "`upload --renumber` sends anyway, and may repeat records that the copy has sent"
}
