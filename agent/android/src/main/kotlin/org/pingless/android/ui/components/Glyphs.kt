package org.pingless.android.ui.components

import androidx.compose.ui.graphics.Color
import androidx.compose.ui.graphics.SolidColor
import androidx.compose.ui.graphics.StrokeCap
import androidx.compose.ui.graphics.StrokeJoin
import androidx.compose.ui.graphics.vector.ImageVector
import androidx.compose.ui.graphics.vector.addPathNodes
import androidx.compose.ui.unit.dp

/** The app's icons: strokes on a grid of 24. */
internal object Glyphs {
    private const val RING = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0"

    val back = glyph("M20 12H4M11 5l-7 7 7 7", mirrors = true)
    val cellular = glyph("M5 19v-3M9.7 19v-6M14.3 19V9M19 19V5")
    val check = glyph("M5 12.5l4.5 4.5L19 7.5")
    val close = glyph("M6 6l12 12M18 6L6 18")
    val down = glyph("M7 7l10 10M17 9v8H9")
    val filter = glyph("M4 5h16l-6 7.5V19l-4-2v-4.5z")
    val flask = glyph("M9 3h6M10 3v6L4.6 18.5Q3.5 21 6 21h12q2.5 0 1.4-2.5L14 9V3M7 15h10")
    val globe = glyph("${RING}M3 12h18M12 3q-7 9 0 18q7-9 0-18")
    val info = glyph("${RING}M12 11v5.5M12 7.6v.1")
    val level = glyph("M5 12h14M14 7l5 5-5 5")
    val lock = glyph("M5.5 10.5h13v10h-13zM8.5 10.5v-3a3.5 3.5 0 0 1 7 0v3M12 14.5v2")
    val never = glyph("${RING}M5.7 5.7l12.6 12.6")
    val next = glyph("M9.5 6l6 6-6 6", mirrors = true)
    val pause = glyph("M9 6v12M15 6v12")
    val phone = glyph("M8 3h8q2 0 2 2v14q0 2-2 2H8q-2 0-2-2V5q0-2 2-2M11 17.5h2")
    val pulse = glyph("M2.5 12.5h4.5l3-8 4 15 3-7h4.5")
    val search = glyph("M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5L20 20")
    val sliders =
        glyph(
            "M4 8h9M18 8h2M4 16h2M11 16h9M13 8a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0-5 0M6 16a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0-5 0",
        )
    val sort = glyph("M4 7h16M4 12h11M4 17h6", mirrors = true)
    val up = glyph("M7 17L17 7M9 7h8v8")
    val warning = glyph("M12 4L2.8 20h18.4zM12 10.5v4M12 17.2v.1")
    val wifi = glyph("M2.5 9.2q9.5-8.4 19 0M5.8 12.6q6.2-5.4 12.4 0M9 15.9q3-2.6 6 0M12 19.2v.1")

    private fun glyph(path: String, mirrors: Boolean = false) =
        ImageVector.Builder("", 24.dp, 24.dp, 24f, 24f, autoMirror = mirrors).addPath(
            addPathNodes(path),
            stroke = SolidColor(Color.Black),
            strokeLineWidth = 2f,
            strokeLineCap = StrokeCap.Round,
            strokeLineJoin = StrokeJoin.Round,
        ).build()
}
