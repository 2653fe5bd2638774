package org.pingless.android.ui.components

import androidx.compose.foundation.layout.Box
import androidx.compose.material3.DropdownMenu
import androidx.compose.material3.DropdownMenuItem
import androidx.compose.material3.Icon
import androidx.compose.material3.Text
import androidx.compose.runtime.Composable
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.saveable.rememberSaveable
import androidx.compose.runtime.setValue
import androidx.compose.ui.Modifier
import androidx.compose.ui.graphics.vector.ImageVector
import androidx.compose.ui.semantics.selected
import androidx.compose.ui.semantics.semantics

/** A button for a page's top bar, which opens a list of [options] by their labels. */
@Composable
internal fun <T> Menu(glyph: ImageVector, label: String, options: Map<T, String>, chosen: T, onChoose: (T) -> Unit) =
    Box {
        var isOpen by rememberSaveable { mutableStateOf(false) }
        GlyphButton(glyph, label) { isOpen = true }
        DropdownMenu(isOpen, { isOpen = false }) {
            for ((option, text) in options) {
                DropdownMenuItem(
                    text = { Text(text) },
                    onClick = {
                        isOpen = false
                        onChoose(option)
                    },
                    modifier = Modifier.semantics { selected = option == chosen },
                    trailingIcon = { if (option == chosen) Icon(Glyphs.check, null) },
                )
            }
        }
    }
