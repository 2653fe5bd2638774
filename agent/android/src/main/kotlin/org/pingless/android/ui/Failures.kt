package org.pingless.android.ui

import androidx.annotation.StringRes
import androidx.compose.runtime.Composable
import androidx.compose.ui.res.stringResource
import org.pingless.android.R
import org.pingless.android.ui.look.Notice
import org.pingless.study.Reason

/** Says what went wrong and what to do. A server's own words are never shown, since they would pass for the app's. */
@Composable
internal fun FailureNotice(@StringRes title: Int, reason: Reason, actions: (@Composable () -> Unit)? = null) =
    Notice(stringResource(title), stringResource(reason.advice), actions)

@get:StringRes
internal val Reason.advice: Int
    get() = when (this) {
        Reason.BAD_LINK -> R.string.failure_bad_link
        Reason.STORE_TOO_NEW -> R.string.failure_store_too_new
        Reason.STORE_FAILED -> R.string.failure_store
        Reason.STORE_DAMAGED -> R.string.failure_store_damaged
        Reason.KEY_FAILED -> R.string.failure_key
        Reason.NOT_JOINED -> R.string.failure_not_joined
        Reason.JOIN_UNCONFIRMED -> R.string.failure_unconfirmed
        Reason.IN_ANOTHER_STUDY -> R.string.failure_another_study
        Reason.UNREACHABLE -> R.string.failure_unreachable
        Reason.TLS_FAILED, Reason.BAD_CERTIFICATE_FILE -> R.string.failure_tls
        Reason.NO_ANSWER -> R.string.failure_no_answer
        Reason.UNAVAILABLE, Reason.OVER_LIMIT -> R.string.failure_busy
        Reason.SIGNATURE_REFUSED, Reason.MESSAGE_REFUSED -> R.string.failure_refused
        Reason.NOT_ENROLLED, Reason.SERVER_AHEAD -> R.string.failure_out_of_step
        Reason.WITHDRAWN -> R.string.failure_withdrawn
        Reason.CONSENT_CHANGED -> R.string.failure_consent_changed
        Reason.STUDY_ENDED -> R.string.failure_ended
        Reason.INVITATION_REFUSED -> R.string.failure_invitation
    }
