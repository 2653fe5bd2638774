package org.pingless.android.ui.components

import android.text.format.DateUtils
import android.text.format.Formatter
import androidx.annotation.PluralsRes
import androidx.compose.runtime.Composable
import androidx.compose.ui.platform.LocalConfiguration
import androidx.compose.ui.platform.LocalContext
import androidx.compose.ui.res.pluralStringResource
import androidx.compose.ui.res.stringResource
import org.pingless.android.R
import java.text.NumberFormat

@Composable
internal fun number(value: Number, decimals: Int = 0): String =
    NumberFormat.getInstance(LocalConfiguration.current.locales[0]).apply { maximumFractionDigits = decimals }
        .format(value)

/** A time in milliseconds, or a dash for none. */
@Composable
internal fun latency(ms: Double?): String = when (ms) {
    null -> stringResource(R.string.no_value)
    else -> stringResource(R.string.milliseconds, number(ms, decimals = if (ms < 10) 1 else 0))
}

@Composable
internal fun counted(@PluralsRes plural: Int, count: Long): String =
    pluralStringResource(plural, minOf(count, Int.MAX_VALUE.toLong()).toInt(), number(count))

@Composable
internal fun byteSize(bytes: Long): String = Formatter.formatShortFileSize(LocalContext.current, bytes)

/** [parts] are the `FORMAT_SHOW` flags of [DateUtils]. */
@Composable
internal fun moment(timeMs: Long, parts: Int = DateUtils.FORMAT_SHOW_DATE or DateUtils.FORMAT_SHOW_TIME): String =
    DateUtils.formatDateTime(LocalContext.current, timeMs, parts or DateUtils.FORMAT_ABBREV_ALL)

internal fun dotted(vararg parts: String?) = parts.filterNot { it.isNullOrEmpty() }.joinToString(" · ")
