package org.pingless.android.ui.components

import androidx.compose.foundation.layout.BoxWithConstraints
import androidx.compose.foundation.layout.PaddingValues
import androidx.compose.foundation.layout.RowScope
import androidx.compose.foundation.layout.WindowInsets
import androidx.compose.foundation.layout.WindowInsetsSides
import androidx.compose.foundation.layout.fillMaxSize
import androidx.compose.foundation.layout.only
import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.layout.safeDrawing
import androidx.compose.foundation.lazy.LazyColumn
import androidx.compose.foundation.lazy.LazyListScope
import androidx.compose.material3.ExperimentalMaterial3Api
import androidx.compose.material3.Icon
import androidx.compose.material3.IconButton
import androidx.compose.material3.Scaffold
import androidx.compose.material3.Text
import androidx.compose.material3.TopAppBar
import androidx.compose.runtime.Composable
import androidx.compose.ui.Modifier
import androidx.compose.ui.graphics.vector.ImageVector
import androidx.compose.ui.platform.LocalDensity
import androidx.compose.ui.res.stringResource
import androidx.compose.ui.semantics.heading
import androidx.compose.ui.semantics.paneTitle
import androidx.compose.ui.semantics.semantics
import androidx.compose.ui.text.style.TextOverflow
import androidx.compose.ui.unit.dp
import org.pingless.android.R

/** A screen: a title over one scrolling column, which stays readable on a tablet. [search] replaces the title. */
@OptIn(ExperimentalMaterial3Api::class)
@Composable
internal fun Page(
    title: String,
    onBack: (() -> Unit)? = null,
    search: (@Composable () -> Unit)? = null,
    actions: @Composable RowScope.() -> Unit = {},
    content: LazyListScope.() -> Unit,
) = Scaffold(
    Modifier.semantics { paneTitle = title },
    topBar = {
        TopAppBar(
            title = search ?: {
                Text(title, Modifier.semantics { heading() }, maxLines = 1, overflow = TextOverflow.Ellipsis)
            },
            navigationIcon = { if (onBack != null) GlyphButton(Glyphs.back, stringResource(R.string.back), onBack) },
            actions = actions,
            windowInsets = WindowInsets.safeDrawing.only(WindowInsetsSides.Top + WindowInsetsSides.Horizontal),
        )
    },
    contentWindowInsets = WindowInsets.safeDrawing,
) { insets -> ReadableColumn(Modifier.padding(insets), content) }

@Composable
internal fun ReadableColumn(modifier: Modifier = Modifier, content: LazyListScope.() -> Unit) =
    BoxWithConstraints(modifier) {
        val margin = maxOf(16.dp, (maxWidth - 600.dp) / 2)
        LazyColumn(
            Modifier.fillMaxSize(),
            contentPadding = PaddingValues(margin, 0.dp, margin, 16.dp),
            content = content,
        )
    }

@Composable
internal fun GlyphButton(glyph: ImageVector, label: String, onClick: () -> Unit) =
    IconButton(onClick) { Icon(glyph, label) }

/** Whether text is so large that what stands side by side must be stacked. */
@Composable
internal fun isTextLarge() = LocalDensity.current.fontScale > 1.35f
