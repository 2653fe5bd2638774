package org.pingless.android.ui.study

import androidx.activity.compose.LocalActivity
import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.selection.selectable
import androidx.compose.foundation.selection.selectableGroup
import androidx.compose.foundation.selection.toggleable
import androidx.compose.material3.Checkbox
import androidx.compose.material3.MaterialTheme.typography
import androidx.compose.material3.RadioButton
import androidx.compose.material3.Text
import androidx.compose.runtime.Composable
import androidx.compose.runtime.DisposableEffect
import androidx.compose.runtime.LaunchedEffect
import androidx.compose.runtime.getValue
import androidx.compose.runtime.remember
import androidx.compose.ui.Modifier
import androidx.compose.ui.res.stringResource
import androidx.compose.ui.semantics.Role
import androidx.compose.ui.unit.dp
import androidx.lifecycle.compose.collectAsStateWithLifecycle
import org.pingless.android.R
import org.pingless.android.ui.FailureNotice
import org.pingless.android.ui.components.Aside
import org.pingless.android.ui.components.Busy
import org.pingless.android.ui.components.Glyphs
import org.pingless.android.ui.components.Heading
import org.pingless.android.ui.components.ListRow
import org.pingless.android.ui.components.Notice
import org.pingless.android.ui.components.Page
import org.pingless.android.ui.components.Panel
import org.pingless.android.ui.components.Placard
import org.pingless.android.ui.components.WideButton
import org.pingless.android.ui.settings.allowance
import org.pingless.store.AgentException
import org.pingless.study.JoinLink
import org.pingless.study.Membership
import org.pingless.study.StudyReason
import org.pingless.study.Terms

/**
 * Joins the study whose link is in [text]. Any app or web page can open this screen, so it contacts no server until the
 * volunteer asks.
 */
@Composable
internal fun JoinScreen(model: StudyModel, text: String, onClose: () -> Unit) {
    val link = remember(text) { linkIn(text) }
    val membership = model.state.collectAsStateWithLifecycle().value.membership
    val obstacle = when {
        link == null -> StudyReason.BAD_LINK
        membership != null && membership.link.grpc != link.grpc -> StudyReason.IN_ANOTHER_STUDY
        else -> return SignUpPage(model, remember(link) { model.signUp(link) }, link, onClose)
    }
    Page(stringResource(R.string.join_title), onClose) { item { FailureNotice(R.string.join_failed, obstacle) } }
}

/** Asks for consent again: to terms that have changed, or after a joining that the server never confirmed. */
@Composable
internal fun RenewScreen(model: StudyModel, onClose: () -> Unit) {
    val state by model.state.collectAsStateWithLifecycle()
    val link = state.membership?.link ?: return LaunchedEffect(state.isLoaded) { if (state.isLoaded) onClose() }
    val signUp = remember { model.signUp(null) }
    LaunchedEffect(signUp) { if (signUp.terms == null && signUp.task.failure == null) signUp.fetchTerms() }
    SignUpPage(model, signUp, link, onClose)
}

/** The link in [text], which may be a whole message that was copied with it. */
internal fun linkIn(text: String): JoinLink? = try {
    LINK.findAll(text).map { it.value.trimEnd('.', ',', ')') }.distinct().singleOrNull()?.let(JoinLink::parse)
} catch (_: AgentException) {
    null
}

private val LINK = Regex("""pingless://[^\s<>"'“”‘’]+""", RegexOption.IGNORE_CASE)

@Composable
private fun SignUpPage(model: StudyModel, signUp: StudyModel.SignUp, link: JoinLink, onClose: () -> Unit) {
    val activity = LocalActivity.current
    val state by model.state.collectAsStateWithLifecycle()
    DisposableEffect(signUp) { onDispose { if (activity?.isChangingConfigurations != true) model.end(signUp) } }
    LaunchedEffect(signUp.isDone) { if (signUp.isDone) onClose() }
    when (val terms = signUp.terms) {
        null -> Invitation(signUp, link, onClose)
        else -> Consent(signUp, link, terms, state.membership, remember { model.offeredAllowance }, onClose)
    }
}

@Composable
private fun Invitation(signUp: StudyModel.SignUp, link: JoinLink, onClose: () -> Unit) =
    Page(stringResource(R.string.join_title), onClose) {
        item {
            Placard(Glyphs.flask, stringResource(R.string.invitation_title), stringResource(R.string.invitation_text))
            Panel {
                Aside(stringResource(R.string.study_server))
                Text(link.grpc.authority, style = typography.titleMedium)
                Aside(stringResource(R.string.invitation_contact))
            }
            if (link.isTrial) TrialNotice()
            when (val reason = signUp.task.failure?.reason) {
                null -> Unit

                StudyReason.CONSENT_CHANGED ->
                    Notice(stringResource(R.string.standing_changed), stringResource(R.string.terms_replaced))

                else -> FailureNotice(R.string.look_failed, reason)
            }
            if (signUp.task.isRunning) Busy() else WideButton(R.string.invitation_action, onClick = signUp::fetchTerms)
        }
    }

@Composable
private fun Consent(
    signUp: StudyModel.SignUp,
    link: JoinLink,
    terms: Terms,
    membership: Membership?,
    offeredAllowance: Long,
    onClose: () -> Unit,
) {
    val isJoining = membership?.isConfirmed != true
    val lacksInvitation = terms.invitation_required && link.invitationCode.isEmpty() && membership == null
    val obstacle = when {
        terms.ended -> StudyReason.STUDY_ENDED
        lacksInvitation -> StudyReason.INVITATION_REFUSED
        else -> null
    }
    Page(stringResource(R.string.consent_title), onClose) {
        if (obstacle != null) item { FailureNotice(R.string.join_failed, obstacle) }
        terms(terms, link)
        if (obstacle != null) return@Page
        if (isJoining) item { CellularQuestion(signUp, offeredAllowance) }
        item {
            val tick = Modifier.toggleable(signUp.isTicked, role = Role.Checkbox) { signUp.isTicked = it }
            ListRow(0, 1, Modifier.padding(top = 16.dp), tick) {
                Checkbox(signUp.isTicked, null)
                Text(stringResource(R.string.consent_tick))
            }
            signUp.task.failure?.let { FailureNotice(R.string.join_failed, it.reason) }
            if (signUp.task.isRunning) {
                Busy()
            } else {
                val isAnswered = !isJoining || signUp.cellularBytesPerMonth != null
                if (signUp.isTicked && !isAnswered) {
                    Aside(stringResource(R.string.cellular_unanswered), Modifier.padding(4.dp))
                }
                WideButton(R.string.consent_action, signUp.isTicked && isAnswered) { signUp.agree(terms) }
            }
        }
    }
}

@Composable
private fun CellularQuestion(signUp: StudyModel.SignUp, offeredAllowance: Long) = Column(Modifier.selectableGroup()) {
    Heading(stringResource(R.string.cellular_question))
    Text(
        stringResource(R.string.cellular_text),
        Modifier.padding(4.dp, 0.dp, 4.dp, 10.dp),
        style = typography.bodyMedium,
    )
    for ((index, bytes) in listOf(0L, offeredAllowance).withIndex()) {
        val isChosen = signUp.cellularBytesPerMonth == bytes
        val choose = Modifier.selectable(isChosen, role = Role.RadioButton) { signUp.cellularBytesPerMonth = bytes }
        ListRow(index, 2, action = choose) {
            RadioButton(isChosen, null)
            Text(allowance(bytes))
        }
    }
}
