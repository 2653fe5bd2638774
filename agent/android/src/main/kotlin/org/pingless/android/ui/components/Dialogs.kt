package org.pingless.android.ui.components

import androidx.compose.foundation.layout.Arrangement
import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.Row
import androidx.compose.foundation.layout.fillMaxWidth
import androidx.compose.foundation.layout.heightIn
import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.rememberScrollState
import androidx.compose.foundation.selection.selectable
import androidx.compose.foundation.selection.selectableGroup
import androidx.compose.foundation.verticalScroll
import androidx.compose.material3.AlertDialog
import androidx.compose.material3.MaterialTheme.colorScheme
import androidx.compose.material3.MaterialTheme.typography
import androidx.compose.material3.RadioButton
import androidx.compose.material3.Text
import androidx.compose.material3.TextButton
import androidx.compose.runtime.Composable
import androidx.compose.ui.Alignment
import androidx.compose.ui.Modifier
import androidx.compose.ui.res.stringResource
import androidx.compose.ui.semantics.Role
import androidx.compose.ui.unit.dp
import org.pingless.android.R

/** Asks before something that is hard to undo. [onClose] is called for either answer. */
@Composable
internal fun Confirmation(title: String, text: String, action: String, onClose: () -> Unit, onConfirm: () -> Unit) =
    AlertDialog(
        onDismissRequest = onClose,
        title = { Text(title) },
        text = { Text(text, Modifier.verticalScroll(rememberScrollState())) },
        dismissButton = { TextButton(onClose) { Text(stringResource(R.string.cancel)) } },
        confirmButton = {
            TextButton({
                onClose()
                onConfirm()
            }) { Text(action, color = colorScheme.error) }
        },
    )

@Composable
internal fun <T> Choice(
    title: String,
    text: String,
    options: Map<T, String>,
    chosen: T,
    onClose: () -> Unit,
    onChoose: (T) -> Unit,
) = AlertDialog(
    onDismissRequest = onClose,
    title = { Text(title) },
    confirmButton = { TextButton(onClose) { Text(stringResource(R.string.cancel)) } },
    text = {
        Column(Modifier.verticalScroll(rememberScrollState()).selectableGroup()) {
            Text(text, Modifier.padding(bottom = 8.dp))
            for ((option, label) in options) {
                val action = Modifier.selectable(option == chosen, role = Role.RadioButton) {
                    onClose()
                    onChoose(option)
                }
                Row(
                    action.fillMaxWidth().heightIn(min = 48.dp),
                    Arrangement.spacedBy(12.dp),
                    Alignment.CenterVertically,
                ) {
                    RadioButton(option == chosen, null)
                    Text(label, color = colorScheme.onSurface, style = typography.bodyLarge)
                }
            }
        }
    },
)
