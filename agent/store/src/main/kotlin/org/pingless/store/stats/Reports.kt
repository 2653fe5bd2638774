package org.pingless.store.stats

import org.pingless.schema.NetworkType
import org.pingless.schema.Outcome
import java.util.concurrent.TimeUnit
import kotlin.math.abs

/** The latest [steps] steps of a chart, the last of which is under way. Steps begin at round times of UTC. */
enum class Period(val lengthMs: Long, val steps: Int) {
    HOUR(TimeUnit.HOURS.toMillis(1), 12),
    DAY(TimeUnit.DAYS.toMillis(1), 24),
    WEEK(TimeUnit.DAYS.toMillis(7), 28),
    MONTH(TimeUnit.DAYS.toMillis(30), 30),
    ;

    val stepMs = lengthMs / steps

    fun startMs(nowMs: Long) = (stepAt(nowMs) - steps + 1) * stepMs

    internal fun stepAt(timeMs: Long) = Math.floorDiv(timeMs, stepMs)
}

/** Which records count. A null [network] stands for all. */
data class Selection(val period: Period = Period.DAY, val network: NetworkType? = null)

/**
 * A group of attempts, by the rules of [org.pingless.store.Tally]. The counts are exact. The times are null without
 * a sample, and within 0.05 ms of the exact ones, or 0.05% where a sample passes a second.
 */
data class Figures(
    val attempts: Long = 0,
    val samples: Long = 0,
    val failures: Long = 0,
    val medianMs: Double? = null,
    val p90Ms: Double? = null,
)

/** A median against that of the period before. It is unknown if either period has few samples. */
enum class Trend { UNKNOWN, STEADY, FASTER, SLOWER }

/**
 * One app's TCP and QUIC connections, each of which gives one round trip.
 *
 * @property name is null for connections whose owner could not be found.
 * @property earlier covers the period of the same length before.
 * @property steps has one entry for each step of the period, oldest first.
 */
data class AppSummary(val name: String?, val figures: Figures, val earlier: Figures, val steps: List<Figures>) {
    val trend: Trend
        get() {
            val now = figures.medianMs?.takeIf { figures.samples >= TREND_SAMPLES } ?: return Trend.UNKNOWN
            val before = earlier.medianMs?.takeIf { earlier.samples >= TREND_SAMPLES } ?: return Trend.UNKNOWN
            return when {
                abs(now - before) < maxOf(TREND_MS, TREND_SHARE * before) -> Trend.STEADY
                now < before -> Trend.FASTER
                else -> Trend.SLOWER
            }
        }
}

private const val TREND_SAMPLES = 10
private const val TREND_MS = 5.0
private const val TREND_SHARE = 0.2

/**
 * Every app with a connection in a [Selection].
 *
 * @property byNetwork covers the period on each network and, under null, on all, whichever was selected.
 * @property isStoreEmpty tells a device that has measured nothing from a selection that holds nothing.
 */
data class Overview(val apps: List<AppSummary>, val byNetwork: Map<NetworkType?, Figures>, val isStoreEmpty: Boolean)

/**
 * One app's connections to one domain, which is null where no name is known.
 *
 * @property party is null without a name, and for a browser or an unknown app, whose domains are their user's choice.
 * @property tlsMs is the median TLS handshake on the [tcp] connections.
 */
data class DomainSummary(
    val name: String?,
    val party: Party?,
    val tcp: Figures,
    val tlsMs: Double?,
    val quic: Figures,
) {
    val attempts: Long get() = tcp.attempts + quic.attempts
    val failures: Long get() = tcp.failures + quic.failures
}

/**
 * One app in a [Selection] whose last step ends at [endMs].
 *
 * @property byNetwork covers the period on each network and, under null, on all, whichever was selected.
 * @property domains come busiest first.
 */
data class AppReport(
    val summary: AppSummary,
    val endMs: Long,
    val byNetwork: Map<NetworkType?, Figures>,
    val byParty: Map<Party, Figures>,
    val failures: Map<Outcome, Long>,
    val domains: List<DomainSummary>,
)
