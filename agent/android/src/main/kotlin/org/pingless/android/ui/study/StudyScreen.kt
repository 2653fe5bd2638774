package org.pingless.android.ui.study

import android.content.ClipData
import android.content.ClipboardManager
import androidx.compose.foundation.layout.fillMaxWidth
import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.lazy.LazyListScope
import androidx.compose.foundation.text.KeyboardOptions
import androidx.compose.material3.FilledTonalButton
import androidx.compose.material3.MaterialTheme.colorScheme
import androidx.compose.material3.MaterialTheme.typography
import androidx.compose.material3.OutlinedButton
import androidx.compose.material3.OutlinedTextField
import androidx.compose.material3.Text
import androidx.compose.material3.TextButton
import androidx.compose.runtime.Composable
import androidx.compose.runtime.LaunchedEffect
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.saveable.rememberSaveable
import androidx.compose.runtime.setValue
import androidx.compose.ui.Modifier
import androidx.compose.ui.platform.LocalContext
import androidx.compose.ui.res.stringResource
import androidx.compose.ui.text.font.FontFamily
import androidx.compose.ui.text.input.KeyboardType
import androidx.compose.ui.unit.dp
import androidx.lifecycle.compose.collectAsStateWithLifecycle
import org.pingless.android.R
import org.pingless.android.study.ParticipationState
import org.pingless.android.tunnel.MeasuringState
import org.pingless.android.tunnel.TunnelControl
import org.pingless.android.ui.FailureNotice
import org.pingless.android.ui.MAX_LINK
import org.pingless.android.ui.Navigator
import org.pingless.android.ui.Screen
import org.pingless.android.ui.components.ActionRow
import org.pingless.android.ui.components.Aside
import org.pingless.android.ui.components.Busy
import org.pingless.android.ui.components.Confirmation
import org.pingless.android.ui.components.Fact
import org.pingless.android.ui.components.Glyphs
import org.pingless.android.ui.components.Heading
import org.pingless.android.ui.components.Notice
import org.pingless.android.ui.components.Page
import org.pingless.android.ui.components.Panel
import org.pingless.android.ui.components.Placard
import org.pingless.android.ui.components.WideButton
import org.pingless.android.ui.components.counted
import org.pingless.android.ui.components.moment
import org.pingless.store.Reason
import org.pingless.study.Membership
import org.pingless.study.Standing
import org.pingless.study.StudyReason

@Composable
internal fun StudyScreen(
    model: StudyModel,
    tunnel: TunnelControl,
    navigator: Navigator,
    isOverdue: Boolean,
    overdueNotice: @Composable () -> Unit,
) {
    val state by model.state.collectAsStateWithLifecycle()
    val measuring by tunnel.state.collectAsStateWithLifecycle()
    val membership = state.membership
    val isIdle = measuring !is MeasuringState.On && measuring != MeasuringState.Starting
    LaunchedEffect(membership?.lastUploadMs, membership?.standing) { model.uploading.failure = null }
    Page(stringResource(R.string.tab_study)) {
        val failure = state.lastFailure
        when {
            membership == null && failure != null -> item { FailureNotice(R.string.store_failed, failure.reason) }
            !state.isLoaded -> item { Busy() }
            membership == null -> item { NoStudy(navigator::openLink) }
            else -> membership(model, state, membership, isIdle, overdueNotice.takeIf { isOverdue }, navigator::open)
        }
    }
}

@Composable
private fun NoStudy(onLink: (String) -> Unit) {
    var text by rememberSaveable { mutableStateOf("") }
    var isRefused by rememberSaveable { mutableStateOf(false) }
    Placard(Glyphs.flask, stringResource(R.string.no_study_title), stringResource(R.string.no_study_text))
    OutlinedTextField(
        text,
        {
            text = it.take(MAX_LINK)
            isRefused = false
        },
        Modifier.fillMaxWidth(),
        label = { Text(stringResource(R.string.link_label)) },
        supportingText = { Text(stringResource(if (isRefused) R.string.failure_bad_link else R.string.link_help)) },
        isError = isRefused,
        keyboardOptions = KeyboardOptions(autoCorrectEnabled = false, keyboardType = KeyboardType.Uri),
        maxLines = 4,
    )
    WideButton(R.string.link_action, text.isNotBlank()) { if (linkIn(text) == null) isRefused = true else onLink(text) }
}

private fun LazyListScope.membership(
    model: StudyModel,
    state: ParticipationState,
    membership: Membership,
    isIdle: Boolean,
    overdueNotice: (@Composable () -> Unit)?,
    onOpen: (Screen) -> Unit,
) {
    item {
        // A store that cannot be written cannot keep its own failure.
        val failure = model.uploading.failure ?: state.lastFailure
        if (overdueNotice != null) {
            overdueNotice()
        } else {
            StandingNotice(membership, failure?.reason) { onOpen(Screen.RENEW) }
        }
        if (isIdle && state.isActive) {
            Notice(stringResource(R.string.state_not_measuring), stringResource(R.string.study_idle))
        }
        Panel {
            Text(membership.studyName, style = typography.titleLarge)
            if (membership.terms.institution.isNotEmpty()) Aside(membership.terms.institution)
            if (membership.link.isTrial) Text(stringResource(R.string.trial_title), color = colorScheme.tertiary)
            Fact(stringResource(R.string.uploaded), counted(R.plurals.records, membership.uploadedRecords))
            val last = membership.lastUploadMs?.let { moment(it) } ?: stringResource(R.string.last_upload_none)
            Fact(stringResource(R.string.last_upload), last)
            if (model.uploading.isRunning || state.uploading != null) {
                Busy(stringResource(R.string.uploading))
            } else if (membership.standing == Standing.ACTIVE) {
                FilledTonalButton(model::upload) { Text(stringResource(R.string.upload_now)) }
            }
        }
    }
    item {
        val rows = listOfNotNull(
            (Screen.NEXT_UPLOAD to R.string.next_title).takeIf { membership.standing.isTakingPart },
            Screen.HISTORY to R.string.history_title,
            Screen.TERMS to R.string.terms_title,
        )
        rows.forEachIndexed { index, (screen, title) ->
            ActionRow(index, rows.size, stringResource(title), null) { onOpen(screen) }
        }
    }
    item { WithdrawalCode(membership) }
    item { Leaving(model, membership) }
}

/** Whom to give the withdrawal code: the study's contact or its server, which were both shown before joining. */
private val Membership.contact get() = terms.contact.ifEmpty { link.grpc.authority }

@Composable
private fun StandingNotice(membership: Membership, uploadFailure: Reason?, onRenew: () -> Unit) {
    val renew = @Composable { TextButton(onRenew) { Text(stringResource(R.string.renew_action)) } }
    when (membership.standing) {
        Standing.UNCONFIRMED -> FailureNotice(R.string.standing_unconfirmed, StudyReason.JOIN_UNCONFIRMED, renew)
        Standing.CONSENT_CHANGED -> FailureNotice(R.string.standing_changed, StudyReason.CONSENT_CHANGED, renew)
        Standing.ENDED -> Notice(stringResource(R.string.standing_ended), stringResource(R.string.standing_ended_text))
        Standing.WITHDRAWN -> FailureNotice(R.string.standing_withdrawn, StudyReason.WITHDRAWN)
        Standing.ACTIVE -> uploadFailure?.let { FailureNotice(R.string.upload_failed, it) }
    }
}

@Composable
private fun WithdrawalCode(membership: Membership) {
    val context = LocalContext.current
    val title = stringResource(R.string.code_title)
    var isCopied by rememberSaveable { mutableStateOf(false) }
    Heading(title)
    Panel {
        Text(membership.withdrawalCode, fontFamily = FontFamily.Monospace, style = typography.titleMedium)
        Aside(stringResource(R.string.code_text, membership.contact))
        TextButton({
            val clip = ClipData.newPlainText(title, "${membership.withdrawalCode}\n${membership.contact}")
            context.getSystemService(ClipboardManager::class.java).setPrimaryClip(clip)
            isCopied = true
        }) { Text(stringResource(if (isCopied) R.string.code_copied else R.string.code_copy)) }
    }
}

private enum class Question { LEAVE, FORGET }

@Composable
private fun Leaving(model: StudyModel, membership: Membership) {
    var question by rememberSaveable { mutableStateOf<Question?>(null) }
    val failure = model.leaving.failure
    if (failure != null) FailureNotice(R.string.leave_failed, failure.reason)
    if (model.leaving.isRunning) {
        Busy()
    } else {
        OutlinedButton({ question = Question.LEAVE }, Modifier.padding(top = 10.dp).fillMaxWidth()) {
            Text(stringResource(R.string.leave), color = colorScheme.error)
        }
        if (failure != null || membership.standing == Standing.ENDED) {
            TextButton({ question = Question.FORGET }, Modifier.fillMaxWidth()) {
                Text(stringResource(R.string.forget))
            }
        }
    }
    when (question) {
        null -> Unit

        Question.LEAVE -> Confirmation(
            stringResource(R.string.leave_title),
            stringResource(R.string.leave_text),
            stringResource(R.string.leave_action),
            onClose = { question = null },
            onConfirm = model::leave,
        )

        Question.FORGET -> Confirmation(
            stringResource(R.string.forget_title),
            stringResource(R.string.forget_text, membership.withdrawalCode, membership.contact),
            stringResource(R.string.forget_action),
            onClose = { question = null },
            onConfirm = model::forget,
        )
    }
}
