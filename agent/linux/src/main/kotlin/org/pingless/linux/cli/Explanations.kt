package org.pingless.linux.cli

import org.pingless.linux.state.StateFolder
import org.pingless.study.Reason
import org.pingless.study.StudyException

private const val DETAIL_LIMIT = 300

/** Names the cause of a failure and, where there is one, the way out. */
internal fun explain(failure: Exception, state: StateFolder): String {
    if (failure !is StudyException) return failure.message ?: failure.toString()
    val detail = failure.detail?.let { " (${it.take(DETAIL_LIMIT)})" }.orEmpty()
    return when (failure.reason) {
        Reason.BAD_LINK -> "this is not a study's link$detail; give the whole link, in quotes"

        Reason.STORE_TOO_NEW -> "a newer pingless-agent wrote the store in ${state.path}; upgrade, or use --state"

        Reason.STORE_FAILED -> "cannot use the store in ${state.path}$detail"

        Reason.STORE_DAMAGED ->
            "the store in ${state.path} is damaged$detail; delete store.sqlite there to start a new one, " +
                "and `join` again, or `leave`"

        Reason.KEY_FAILED -> "cannot use the device's key in ${state.path}$detail"

        Reason.NOT_JOINED -> "this device has not joined a study; see `pingless-agent join --help`"

        Reason.JOIN_UNCONFIRMED -> "the server has not confirmed this device's joining; run `join` again, or `leave`"

        Reason.IN_ANOTHER_STUDY -> "this device is already in another study$detail; `leave` it first, or use --state"

        Reason.UNREACHABLE -> "cannot reach the study's server$detail"

        Reason.TLS_FAILED ->
            "cannot make a secure connection to the study's server$detail; " +
                "if the study has a certificate authority of its own, name it with `join --ca FILE`"

        Reason.BAD_CERTIFICATE_FILE -> "cannot read the PEM certificates of --ca or SSL_CERT_FILE$detail"

        Reason.NO_ANSWER -> "no valid answer came from the study's server$detail"

        Reason.UNAVAILABLE -> "the study's server is unavailable$detail; try again later"

        Reason.SIGNATURE_REFUSED -> "the study's server refused this device's signature$detail"

        Reason.MESSAGE_REFUSED -> "the study's server refused the request$detail"

        Reason.OVER_LIMIT -> when (val waitMs = failure.retryAfterMs) {
            null -> "the request is over a limit of the study's server$detail"
            else -> "the study's server asks for a pause$detail; try again in ${(waitMs + 999) / 1000} s"
        }

        Reason.INVITATION_REFUSED ->
            "the study needs an invitation code, and this link has no valid one; ask the study for its link"

        Reason.STUDY_ENDED -> "the study has ended and takes no more records; `leave` still deletes what it holds"

        Reason.NOT_ENROLLED -> "the study's server does not know this device; run `join` again, or `leave`"

        Reason.WITHDRAWN -> "this device was withdrawn from the study; run `leave`, or `join` to start afresh"

        Reason.CONSENT_CHANGED -> "the study's consent text has changed; uploads wait until you `join` again"

        Reason.SERVER_AHEAD ->
            "the server holds batches from another copy of ${state.path}; " +
                "`upload --renumber` sends anyway, and may repeat records that the copy has sent"
    }
}
