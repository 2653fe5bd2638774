package org.pingless.android.ui.components

import androidx.annotation.StringRes
import androidx.compose.foundation.layout.Arrangement
import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.FlowRow
import androidx.compose.foundation.layout.FlowRowScope
import androidx.compose.foundation.layout.Row
import androidx.compose.material3.MaterialTheme.colorScheme
import androidx.compose.material3.MaterialTheme.typography
import androidx.compose.material3.Text
import androidx.compose.runtime.Composable
import androidx.compose.ui.Alignment
import androidx.compose.ui.Modifier
import androidx.compose.ui.graphics.Color
import androidx.compose.ui.res.stringResource
import androidx.compose.ui.unit.dp

/** A name over its [detail], with one [value] beside them. A long name wraps, as its end may be what matters. */
@Composable
internal fun Entry(name: String, detail: String, value: String, color: Color = colorScheme.onSurface) =
    Row(horizontalArrangement = Arrangement.spacedBy(10.dp), verticalAlignment = Alignment.CenterVertically) {
        val isLarge = isTextLarge()
        Column(Modifier.weight(1f)) {
            Text(name, style = typography.titleSmall)
            if (isLarge) Text(value, color = color, style = typography.titleSmall)
            Text(detail, color = colorScheme.onSurfaceVariant, style = typography.bodySmall)
        }
        if (!isLarge) Text(value, color = color, style = typography.titleSmall)
    }

/** Three of [Figure] side by side, or two if the text is large. */
@Composable
internal fun FigureRow(content: @Composable FlowRowScope.() -> Unit) =
    FlowRow(maxItemsInEachRow = if (isTextLarge()) 2 else 3, content = content)

@Composable
internal fun FlowRowScope.Figure(@StringRes label: Int, value: String, color: Color = colorScheme.onSurface) =
    Column(Modifier.weight(1f)) {
        Text(stringResource(label), color = colorScheme.onSurfaceVariant, style = typography.labelSmall)
        Text(value, color = color, style = typography.titleSmall)
    }
