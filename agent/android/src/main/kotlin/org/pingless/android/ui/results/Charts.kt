package org.pingless.android.ui.results

import android.text.format.DateUtils
import androidx.compose.foundation.Canvas
import androidx.compose.foundation.gestures.detectHorizontalDragGestures
import androidx.compose.foundation.gestures.detectTapGestures
import androidx.compose.foundation.layout.Arrangement
import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.Row
import androidx.compose.foundation.layout.fillMaxHeight
import androidx.compose.foundation.layout.fillMaxWidth
import androidx.compose.foundation.layout.height
import androidx.compose.foundation.layout.padding
import androidx.compose.material3.MaterialTheme.colorScheme
import androidx.compose.material3.MaterialTheme.typography
import androidx.compose.material3.Text
import androidx.compose.runtime.Composable
import androidx.compose.runtime.CompositionLocalProvider
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.remember
import androidx.compose.runtime.setValue
import androidx.compose.ui.Alignment
import androidx.compose.ui.Modifier
import androidx.compose.ui.geometry.Offset
import androidx.compose.ui.graphics.Color
import androidx.compose.ui.graphics.StrokeCap
import androidx.compose.ui.graphics.drawscope.DrawScope
import androidx.compose.ui.input.pointer.pointerInput
import androidx.compose.ui.platform.LocalLayoutDirection
import androidx.compose.ui.res.stringResource
import androidx.compose.ui.semantics.clearAndSetSemantics
import androidx.compose.ui.semantics.contentDescription
import androidx.compose.ui.unit.Dp
import androidx.compose.ui.unit.LayoutDirection
import androidx.compose.ui.unit.dp
import org.pingless.android.R
import org.pingless.android.ui.components.counted
import org.pingless.android.ui.components.dotted
import org.pingless.android.ui.components.latency
import org.pingless.android.ui.components.moment
import org.pingless.store.stats.Figures
import org.pingless.store.stats.Period
import kotlin.math.floor
import kotlin.math.log10
import kotlin.math.pow

/** The medians of [steps], from zero up, so that a steady app looks flat. */
@Composable
internal fun Sparkline(steps: List<Figures>, color: Color, modifier: Modifier = Modifier) = Canvas(modifier) {
    drawMedians(steps, steps.maxOf { it.medianMs ?: 0.0 }.coerceAtLeast(1.0) * 1.1, color, 1.5.dp)
}

/** A line of medians over bars up to each step's 90th percentile. A touch reads out one step. */
@Composable
internal fun LatencyChart(steps: List<Figures>, period: Period, endMs: Long) {
    val timed = steps.withIndex().filter { it.value.medianMs != null }
    val slowest = timed.maxByOrNull { it.value.medianMs ?: 0.0 } ?: return
    // One stray sample would flatten the line, so a bar may run off the top.
    val topMs = roundedUp(minOf(timed.maxOf { it.value.p90Ms ?: 0.0 }, 2.5 * (slowest.value.medianMs ?: 0.0)))
    var touched by remember(period) { mutableStateOf<Int?>(null) }

    // A day of UTC is named by its middle, since most of it has that date here.
    fun timeOf(step: Int) =
        endMs - period.lengthMs + period.stepMs * step + if (period == Period.MONTH) period.stepMs / 2 else 0
    val parts = when (period) {
        Period.HOUR -> DateUtils.FORMAT_SHOW_TIME
        Period.DAY, Period.WEEK -> DateUtils.FORMAT_SHOW_WEEKDAY or DateUtils.FORMAT_SHOW_TIME
        Period.MONTH -> DateUtils.FORMAT_SHOW_DATE
    }
    val description = stringResource(
        R.string.chart_description,
        latency(timed.minOf { it.value.medianMs ?: 0.0 }),
        latency(slowest.value.medianMs),
        moment(timeOf(slowest.index), parts),
    )
    val line = colorScheme.primary
    val grid = colorScheme.outlineVariant
    Column(Modifier.clearAndSetSemantics { contentDescription = description }, Arrangement.spacedBy(6.dp)) {
        CompositionLocalProvider(LocalLayoutDirection provides LayoutDirection.Ltr) {
            Row(Modifier.height(150.dp)) {
                val touch = Modifier.pointerInput(period) {
                    detectTapGestures { touched = (it.x * steps.size / size.width).toInt().coerceIn(steps.indices) }
                }.pointerInput(period) {
                    detectHorizontalDragGestures { change, _ ->
                        touched = (change.position.x * steps.size / size.width).toInt().coerceIn(steps.indices)
                    }
                }
                Column(Modifier.fillMaxHeight().padding(end = 8.dp), Arrangement.SpaceBetween, Alignment.End) {
                    for (ms in listOf(topMs, topMs / 2, 0.0)) AxisLabel(latency(ms))
                }
                Canvas(touch.weight(1f).fillMaxHeight().padding(vertical = 8.dp)) {
                    for (y in listOf(0f, size.height / 2, size.height)) {
                        drawLine(grid, Offset(0f, y), Offset(size.width, y), 1.dp.toPx())
                    }
                    for ((index, step) in timed) {
                        val top = point(steps, index, step.p90Ms ?: 0.0, topMs)
                        val bar = line.copy(alpha = if (index == touched) 0.5f else 0.18f)
                        drawLine(bar, Offset(top.x, size.height), top, 0.7f * size.width / steps.size)
                    }
                    drawMedians(steps, topMs, line, 2.5.dp)
                }
            }
            Row(Modifier.fillMaxWidth(), Arrangement.SpaceBetween) {
                AxisLabel(moment(timeOf(0), if (period == Period.WEEK) DateUtils.FORMAT_SHOW_DATE else parts))
                AxisLabel(stringResource(R.string.chart_now))
            }
        }
        when (val index = touched) {
            null -> AxisLabel(stringResource(R.string.chart_legend))

            else -> {
                val count = counted(R.plurals.connections, steps[index].attempts)
                Text(
                    dotted(moment(timeOf(index), parts), latency(steps[index].medianMs), count),
                    style = typography.labelLarge,
                )
            }
        }
    }
}

@Composable
private fun AxisLabel(text: String) = Text(text, color = colorScheme.onSurfaceVariant, style = typography.bodySmall)

private fun DrawScope.point(steps: List<Figures>, index: Int, ms: Double, topMs: Double) =
    Offset(size.width * (index + 0.5f) / steps.size, size.height * (1 - minOf(ms / topMs, 1.0).toFloat()))

/** Draws the line of medians. A step without a sample leaves a gap, and one between two gaps is a dot. */
private fun DrawScope.drawMedians(steps: List<Figures>, topMs: Double, color: Color, width: Dp) {
    val points = steps.mapIndexed { index, step -> step.medianMs?.let { point(steps, index, it, topMs) } }
    for ((index, point) in points.withIndex()) {
        if (point == null) continue
        val next = points.getOrNull(index + 1)
        if (next != null) drawLine(color, point, next, width.toPx(), StrokeCap.Round)
        if (next == null && points.getOrNull(index - 1) == null) drawCircle(color, width.toPx(), point)
    }
}

private fun roundedUp(ms: Double): Double {
    val unit = 10.0.pow(floor(log10(maxOf(ms, 1.0))))
    return listOf(1, 2, 3, 4, 6, 8).map { it * unit }.find { it >= ms } ?: (10 * unit)
}
