package org.pingless.android.ui.network

import androidx.compose.foundation.layout.Arrangement
import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.Row
import androidx.compose.material3.Icon
import androidx.compose.material3.MaterialTheme.colorScheme
import androidx.compose.material3.MaterialTheme.typography
import androidx.compose.material3.Text
import androidx.compose.material3.TextButton
import androidx.compose.runtime.Composable
import androidx.compose.runtime.getValue
import androidx.compose.ui.Alignment
import androidx.compose.ui.Modifier
import androidx.compose.ui.res.stringResource
import androidx.compose.ui.semantics.heading
import androidx.compose.ui.semantics.semantics
import androidx.compose.ui.unit.dp
import androidx.lifecycle.compose.collectAsStateWithLifecycle
import org.pingless.android.R
import org.pingless.android.ui.WhileVisible
import org.pingless.android.ui.components.Glyphs
import org.pingless.android.ui.components.Panel
import org.pingless.android.ui.components.counted
import org.pingless.android.ui.components.isTextLarge
import org.pingless.store.answers.Explanation

/** Follows the verdict while the caller is in view. It is null until there is one for the network that the phone is on. */
@Composable
internal fun currentVerdict(model: NetworkModel): Verdict? {
    val network by model.network.collectAsStateWithLifecycle()
    val key = network?.key
    WhileVisible(key) { model.followVerdict(key) }
    return model.verdict.value?.takeIf { it.networkKey == key }
}

/** The most important answer, with a way to any others. Without an answer it shows nothing. */
@Composable
internal fun FirstAnswer(verdict: Verdict?, onMore: () -> Unit) {
    val (explanation, _) = verdict?.answers?.firstOrNull() ?: return
    val more = verdict.answers.size - 1L
    AnswerPanel(explanation) { if (more > 0) TextButton(onMore) { Text(counted(R.plurals.answers_more, more)) } }
}

@Composable
internal fun AnswerPanel(explanation: Explanation, footer: @Composable () -> Unit) =
    Panel(color = colorScheme.tertiaryContainer) {
        Row(horizontalArrangement = Arrangement.spacedBy(10.dp), verticalAlignment = Alignment.CenterVertically) {
            if (!isTextLarge()) Icon(Glyphs.info, null)
            Text(explanation.title, Modifier.semantics { heading() }, style = typography.titleMedium)
        }
        Text(explanation.evidence, style = typography.bodyMedium)
        Column(Modifier.semantics(mergeDescendants = true) {}) {
            Text(stringResource(R.string.answer_advice), style = typography.titleSmall)
            Text(explanation.advice, style = typography.bodyMedium)
        }
        footer()
    }
