package org.pingless.android.ui

import androidx.annotation.StringRes
import androidx.compose.runtime.Composable
import androidx.compose.ui.res.stringResource
import org.pingless.android.R
import org.pingless.android.ui.components.Notice
import org.pingless.store.Reason
import org.pingless.store.StoreReason
import org.pingless.study.StudyReason

/** Says what went wrong and what to do. A server's own words are never shown, since they would pass for the app's. */
@Composable
internal fun FailureNotice(@StringRes title: Int, reason: Reason, actions: (@Composable () -> Unit)? = null) =
    Notice(stringResource(title), stringResource(reason.advice), actions)

@get:StringRes
internal val Reason.advice: Int
    get() = when (this) {
        is StoreReason -> storeAdvice
        is StudyReason -> studyAdvice
        else -> error("no advice for $this")
    }

private val StoreReason.storeAdvice: Int
    get() = when (this) {
        StoreReason.STORE_TOO_NEW -> R.string.failure_store_too_new
        StoreReason.STORE_FAILED -> R.string.failure_store
        StoreReason.STORE_DAMAGED -> R.string.failure_store_damaged
    }

private val StudyReason.studyAdvice: Int
    get() = when (this) {
        StudyReason.BAD_LINK -> R.string.failure_bad_link
        StudyReason.KEY_FAILED -> R.string.failure_key
        StudyReason.NOT_JOINED -> R.string.failure_not_joined
        StudyReason.JOIN_UNCONFIRMED -> R.string.failure_unconfirmed
        StudyReason.IN_ANOTHER_STUDY -> R.string.failure_another_study
        StudyReason.UNREACHABLE -> R.string.failure_unreachable
        StudyReason.TLS_FAILED, StudyReason.BAD_CERTIFICATE_FILE -> R.string.failure_tls
        StudyReason.NO_ANSWER -> R.string.failure_no_answer
        StudyReason.UNAVAILABLE, StudyReason.OVER_LIMIT -> R.string.failure_busy
        StudyReason.SIGNATURE_REFUSED, StudyReason.MESSAGE_REFUSED -> R.string.failure_refused
        StudyReason.NOT_ENROLLED, StudyReason.SERVER_AHEAD -> R.string.failure_out_of_step
        StudyReason.WITHDRAWN -> R.string.failure_withdrawn
        StudyReason.CONSENT_CHANGED -> R.string.failure_consent_changed
        StudyReason.STUDY_ENDED -> R.string.failure_ended
        StudyReason.INVITATION_REFUSED -> R.string.failure_invitation
    }
