package org.pingless.android.ui.components

import androidx.compose.foundation.isSystemInDarkTheme
import androidx.compose.material3.MaterialTheme
import androidx.compose.material3.darkColorScheme
import androidx.compose.material3.lightColorScheme
import androidx.compose.runtime.Composable
import androidx.compose.ui.graphics.Color

@Composable
internal fun PinglessTheme(content: @Composable () -> Unit) =
    MaterialTheme(colorScheme = if (isSystemInDarkTheme()) DARK else LIGHT, content = content)

// Primary also means fast, tertiary moderate or a warning, and error slow. Cards are surfaceBright.
private val LIGHT = lightColorScheme(
    primary = Color(0xFF00695F),
    onPrimary = Color.White,
    primaryContainer = Color(0xFFC4F0E7),
    onPrimaryContainer = Color(0xFF00302B),
    inversePrimary = Color(0xFF62DBC9),
    secondary = Color(0xFF35605A),
    onSecondary = Color.White,
    secondaryContainer = Color(0xFFCFE9E3),
    onSecondaryContainer = Color(0xFF0B2A26),
    tertiary = Color(0xFF8A5600),
    onTertiary = Color.White,
    tertiaryContainer = Color(0xFFFFE6BF),
    onTertiaryContainer = Color(0xFF3D2500),
    error = Color(0xFFB3261E),
    background = Color(0xFFF1F6F4),
    onBackground = Color(0xFF161D1C),
    surface = Color(0xFFF1F6F4),
    onSurface = Color(0xFF161D1C),
    surfaceVariant = Color(0xFFDAE5E1),
    onSurfaceVariant = Color(0xFF495653),
    surfaceBright = Color.White,
    surfaceContainerLowest = Color.White,
    surfaceContainerLow = Color(0xFFEDF3F1),
    surfaceContainer = Color(0xFFE7EFEC),
    surfaceContainerHigh = Color(0xFFE2EBE8),
    surfaceContainerHighest = Color(0xFFDCE6E2),
    outline = Color(0xFF6F7976),
    outlineVariant = Color(0xFFCCD7D3),
)

private val DARK = darkColorScheme(
    primary = Color(0xFF62DBC9),
    onPrimary = Color(0xFF003731),
    primaryContainer = Color(0xFF0B443E),
    onPrimaryContainer = Color(0xFFC4F0E7),
    inversePrimary = Color(0xFF00695F),
    secondary = Color(0xFFB1CCC6),
    onSecondary = Color(0xFF1C3531),
    secondaryContainer = Color(0xFF2D4843),
    onSecondaryContainer = Color(0xFFCFE9E3),
    tertiary = Color(0xFFF6BD65),
    onTertiary = Color(0xFF442B00),
    tertiaryContainer = Color(0xFF4D3608),
    onTertiaryContainer = Color(0xFFFFE6BF),
    error = Color(0xFFFFA79C),
    background = Color(0xFF0D1413),
    onBackground = Color(0xFFDDE4E1),
    surface = Color(0xFF0D1413),
    onSurface = Color(0xFFDDE4E1),
    surfaceVariant = Color(0xFF3F4946),
    onSurfaceVariant = Color(0xFFAFBCB8),
    surfaceBright = Color(0xFF1A2321),
    surfaceContainerLowest = Color(0xFF090F0E),
    surfaceContainerLow = Color(0xFF141C1A),
    surfaceContainer = Color(0xFF17201E),
    surfaceContainerHigh = Color(0xFF232D2B),
    surfaceContainerHighest = Color(0xFF2E3836),
    outline = Color(0xFF899390),
    outlineVariant = Color(0xFF35403D),
)
