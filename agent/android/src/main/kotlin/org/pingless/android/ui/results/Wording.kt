package org.pingless.android.ui.results

import androidx.annotation.StringRes
import androidx.compose.material3.MaterialTheme.colorScheme
import androidx.compose.runtime.Composable
import androidx.compose.ui.graphics.Color
import androidx.compose.ui.res.stringResource
import org.pingless.android.R
import org.pingless.android.ui.components.counted
import org.pingless.android.ui.components.latency
import org.pingless.schema.NetworkType
import org.pingless.schema.Outcome
import org.pingless.store.stats.AppSummary
import org.pingless.store.stats.Period
import org.pingless.store.stats.Trend

internal enum class Pace(@StringRes val word: Int, @StringRes val meaning: Int) {
    FAST(R.string.pace_fast, R.string.meaning_fast),
    MODERATE(R.string.pace_moderate, R.string.meaning_moderate),
    SLOW(R.string.pace_slow, R.string.meaning_slow),
}

internal fun paceOf(medianMs: Double) = when {
    medianMs < 60 -> Pace.FAST
    medianMs < 150 -> Pace.MODERATE
    else -> Pace.SLOW
}

@Composable
internal fun paceColor(medianMs: Double?): Color = when (medianMs?.let(::paceOf)) {
    null -> colorScheme.onSurfaceVariant
    Pace.FAST -> colorScheme.primary
    Pace.MODERATE -> colorScheme.tertiary
    Pace.SLOW -> colorScheme.error
}

/** What an app's numbers mean, in whole sentences. */
@Composable
internal fun meaning(app: AppSummary): String {
    val medianMs = app.figures.medianMs ?: return stringResource(R.string.meaning_untimed)
    val typical = stringResource(R.string.meaning_typical, latency(medianMs))
    if (app.figures.samples < FEW_SAMPLES) return "$typical ${counted(R.plurals.meaning_few, app.figures.samples)}"
    val before = latency(app.earlier.medianMs)
    return listOfNotNull(
        typical,
        stringResource(paceOf(medianMs).meaning),
        stringResource(R.string.meaning_tail, latency(app.figures.p90Ms)),
        when (app.trend) {
            Trend.FASTER -> stringResource(R.string.meaning_faster, before)
            Trend.SLOWER -> stringResource(R.string.meaning_slower, before)
            Trend.STEADY, Trend.UNKNOWN -> null
        },
    ).joinToString(" ")
}

private const val FEW_SAMPLES = 10

@get:StringRes
internal val Period.label: Int
    get() = when (this) {
        Period.HOUR -> R.string.period_hour
        Period.DAY -> R.string.period_day
        Period.WEEK -> R.string.period_week
        Period.MONTH -> R.string.period_month
    }

@get:StringRes
internal val NetworkType.label: Int
    get() = when (this) {
        NetworkType.NETWORK_TYPE_WIFI -> R.string.network_wifi
        NetworkType.NETWORK_TYPE_CELLULAR -> R.string.network_cellular
        NetworkType.NETWORK_TYPE_ETHERNET -> R.string.network_ethernet
        NetworkType.NETWORK_TYPE_OTHER, NetworkType.NETWORK_TYPE_UNSPECIFIED -> R.string.network_other
    }

@get:StringRes
internal val Outcome.label: Int
    get() = when (this) {
        Outcome.OUTCOME_OK -> R.string.outcome_ok
        Outcome.OUTCOME_REFUSED -> R.string.outcome_refused
        Outcome.OUTCOME_TIMEOUT -> R.string.outcome_timeout
        Outcome.OUTCOME_UNREACHABLE -> R.string.outcome_unreachable
        Outcome.OUTCOME_ABORTED -> R.string.outcome_aborted
        Outcome.OUTCOME_NXDOMAIN -> R.string.outcome_nxdomain
        Outcome.OUTCOME_SERVFAIL, Outcome.OUTCOME_UNSPECIFIED -> R.string.outcome_error
    }
