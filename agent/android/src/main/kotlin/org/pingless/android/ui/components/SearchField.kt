package org.pingless.android.ui.components

import androidx.activity.compose.BackHandler
import androidx.annotation.StringRes
import androidx.compose.foundation.layout.Box
import androidx.compose.foundation.layout.fillMaxWidth
import androidx.compose.foundation.text.BasicTextField
import androidx.compose.foundation.text.KeyboardOptions
import androidx.compose.foundation.text.input.InputTransformation
import androidx.compose.foundation.text.input.TextFieldLineLimits
import androidx.compose.foundation.text.input.maxLengthTrim
import androidx.compose.foundation.text.input.rememberTextFieldState
import androidx.compose.material3.MaterialTheme.colorScheme
import androidx.compose.material3.MaterialTheme.typography
import androidx.compose.material3.Text
import androidx.compose.runtime.Composable
import androidx.compose.runtime.LaunchedEffect
import androidx.compose.runtime.remember
import androidx.compose.runtime.snapshotFlow
import androidx.compose.ui.Modifier
import androidx.compose.ui.focus.FocusRequester
import androidx.compose.ui.focus.focusRequester
import androidx.compose.ui.graphics.SolidColor
import androidx.compose.ui.res.stringResource
import org.pingless.android.R

/** The search box that replaces a page's title while [query] is not null. Going back sets it to null. */
internal fun searchField(
    query: String?,
    @StringRes hint: Int = R.string.search_apps,
    onChange: (String?) -> Unit,
): (@Composable () -> Unit)? = if (query == null) null else ({ SearchField(query, hint, onChange) })

@Composable
internal fun SearchButton(query: String?, @StringRes hint: Int = R.string.search_apps, onChange: (String?) -> Unit) =
    when (query) {
        null -> GlyphButton(Glyphs.search, stringResource(hint)) { onChange("") }
        else -> GlyphButton(Glyphs.close, stringResource(R.string.search_close)) { onChange(null) }
    }

/** Whether one of [texts] holds this query. No query finds everything. */
internal fun String?.finds(vararg texts: String?) = isNullOrBlank() || texts.any { it?.contains(trim(), true) == true }

@Composable
internal fun NothingFound() =
    Placard(Glyphs.search, stringResource(R.string.nothing_found), stringResource(R.string.nothing_found_text))

@Composable
private fun SearchField(query: String, @StringRes hint: Int, onChange: (String?) -> Unit) {
    val focus = remember { FocusRequester() }
    val text = rememberTextFieldState(query)
    LaunchedEffect(text) { snapshotFlow { text.text.toString() }.collect(onChange) }
    LaunchedEffect(Unit) { if (query.isEmpty()) focus.requestFocus() }
    BackHandler { onChange(null) }
    BasicTextField(
        text,
        Modifier.fillMaxWidth().focusRequester(focus),
        inputTransformation = InputTransformation.maxLengthTrim(MAX_QUERY),
        textStyle = typography.titleLarge.copy(colorScheme.onSurface),
        keyboardOptions = KeyboardOptions(autoCorrectEnabled = false),
        lineLimits = TextFieldLineLimits.SingleLine,
        cursorBrush = SolidColor(colorScheme.primary),
        decorator = { field ->
            Box {
                if (query.isEmpty()) {
                    Text(stringResource(hint), color = colorScheme.onSurfaceVariant, maxLines = 1)
                }
                field()
            }
        },
    )
}

private const val MAX_QUERY = 200
