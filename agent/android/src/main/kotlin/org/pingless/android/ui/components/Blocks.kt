package org.pingless.android.ui.components

import androidx.annotation.StringRes
import androidx.compose.foundation.clickable
import androidx.compose.foundation.layout.Arrangement
import androidx.compose.foundation.layout.Box
import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.ColumnScope
import androidx.compose.foundation.layout.FlowRow
import androidx.compose.foundation.layout.Row
import androidx.compose.foundation.layout.RowScope
import androidx.compose.foundation.layout.fillMaxWidth
import androidx.compose.foundation.layout.heightIn
import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.layout.size
import androidx.compose.foundation.shape.CircleShape
import androidx.compose.foundation.shape.RoundedCornerShape
import androidx.compose.material3.Button
import androidx.compose.material3.CircularProgressIndicator
import androidx.compose.material3.Icon
import androidx.compose.material3.MaterialTheme.colorScheme
import androidx.compose.material3.MaterialTheme.typography
import androidx.compose.material3.Surface
import androidx.compose.material3.Text
import androidx.compose.runtime.Composable
import androidx.compose.ui.Alignment
import androidx.compose.ui.Modifier
import androidx.compose.ui.graphics.Color
import androidx.compose.ui.graphics.vector.ImageVector
import androidx.compose.ui.res.stringResource
import androidx.compose.ui.semantics.LiveRegionMode
import androidx.compose.ui.semantics.Role
import androidx.compose.ui.semantics.contentDescription
import androidx.compose.ui.semantics.heading
import androidx.compose.ui.semantics.liveRegion
import androidx.compose.ui.semantics.semantics
import androidx.compose.ui.text.style.TextAlign
import androidx.compose.ui.unit.dp
import org.pingless.android.R

@Composable
internal fun Panel(
    modifier: Modifier = Modifier,
    color: Color = colorScheme.surfaceBright,
    content: @Composable ColumnScope.() -> Unit,
) = Surface(modifier.fillMaxWidth().padding(vertical = 6.dp), RoundedCornerShape(20.dp), color) {
    Column(Modifier.padding(16.dp), Arrangement.spacedBy(10.dp), content = content)
}

/** Row [index] of [count], which together look like one panel. */
@Composable
internal fun ListRow(
    index: Int,
    count: Int,
    modifier: Modifier = Modifier,
    action: Modifier = Modifier.semantics(mergeDescendants = true) {},
    content: @Composable RowScope.() -> Unit,
) {
    val top = if (index == 0) 20.dp else 4.dp
    val bottom = if (index == count - 1) 20.dp else 4.dp
    val shape = RoundedCornerShape(top, top, bottom, bottom)
    Surface(modifier.fillMaxWidth().padding(bottom = 2.dp), shape, colorScheme.surfaceBright) {
        Row(
            action.heightIn(min = 56.dp).padding(16.dp, 10.dp),
            Arrangement.spacedBy(12.dp),
            Alignment.CenterVertically,
            content,
        )
    }
}

@Composable
internal fun ActionRow(index: Int, count: Int, title: String, detail: String?, onClick: () -> Unit) =
    ListRow(index, count, action = Modifier.clickable(role = Role.Button, onClick = onClick)) {
        Titled(title, detail, Modifier.weight(1f))
        Icon(Glyphs.next, null, Modifier.size(20.dp), colorScheme.onSurfaceVariant)
    }

@Composable
internal fun Titled(title: String, detail: String?, modifier: Modifier = Modifier) = Column(modifier) {
    Text(title, style = typography.titleMedium)
    if (detail != null) Aside(detail)
}

/** Secondary text, in a quieter colour. */
@Composable
internal fun Aside(text: String, modifier: Modifier = Modifier) =
    Text(text, modifier, colorScheme.onSurfaceVariant, style = typography.bodyMedium)

@Composable
internal fun Heading(text: String) = Text(
    text,
    Modifier.padding(4.dp, 18.dp, 4.dp, 8.dp).semantics { heading() },
    colorScheme.primary,
    style = typography.titleSmall,
)

/** A label and its value, on one line if they fit. */
@Composable
internal fun Fact(label: String, value: String) =
    FlowRow(Modifier.fillMaxWidth().semantics(mergeDescendants = true) {}, Arrangement.SpaceBetween) {
        Aside(label, Modifier.padding(end = 12.dp))
        Text(value, style = typography.titleSmall)
    }

/** One item of a list of explanations: an icon, a title and a paragraph. */
@Composable
internal fun Point(glyph: ImageVector, title: String, text: String) =
    Row(Modifier.padding(vertical = 8.dp).semantics(mergeDescendants = true) {}, Arrangement.spacedBy(14.dp)) {
        if (!isTextLarge()) Icon(glyph, null, Modifier.padding(top = 2.dp), colorScheme.primary)
        Titled(title, text)
    }

/** What happened and what to do. TalkBack reads it when it appears. */
@Composable
internal fun Notice(title: String, text: String, actions: (@Composable () -> Unit)? = null) =
    Panel(color = colorScheme.tertiaryContainer) {
        Column(Modifier.semantics(mergeDescendants = true) { liveRegion = LiveRegionMode.Polite }) {
            Row(Modifier.padding(bottom = 6.dp), Arrangement.spacedBy(10.dp), Alignment.CenterVertically) {
                Icon(Glyphs.warning, null)
                Text(title, style = typography.titleMedium)
            }
            Text(text, style = typography.bodyMedium)
        }
        if (actions != null) FlowRow(horizontalArrangement = Arrangement.spacedBy(8.dp)) { actions() }
    }

/** Fills a screen, or a list, that has nothing else to show. */
@Composable
internal fun Placard(glyph: ImageVector, title: String, text: String) = Column(
    Modifier.fillMaxWidth().padding(8.dp, 24.dp, 8.dp, 16.dp).semantics(mergeDescendants = true) {},
    Arrangement.spacedBy(10.dp),
    Alignment.CenterHorizontally,
) {
    Surface(shape = CircleShape, color = colorScheme.primaryContainer) {
        Icon(glyph, null, Modifier.padding(18.dp).size(36.dp))
    }
    Text(title, Modifier.semantics { heading() }, textAlign = TextAlign.Center, style = typography.headlineSmall)
    Text(text, color = colorScheme.onSurfaceVariant, textAlign = TextAlign.Center, style = typography.bodyMedium)
}

@Composable
internal fun Busy(label: String = stringResource(R.string.working)) =
    Box(Modifier.fillMaxWidth().padding(16.dp), Alignment.Center) {
        CircularProgressIndicator(Modifier.semantics { contentDescription = label })
    }

@Composable
internal fun WideButton(@StringRes label: Int, isEnabled: Boolean = true, onClick: () -> Unit) =
    Button(onClick, Modifier.padding(top = 10.dp).fillMaxWidth().heightIn(min = 52.dp), isEnabled) {
        Text(stringResource(label), textAlign = TextAlign.Center)
    }
