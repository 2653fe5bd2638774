package org.pingless.store.stats

import org.pingless.schema.Outcome
import java.io.ByteArrayOutputStream
import java.nio.ByteBuffer

/** What a [Rollup] has a histogram of. The store holds them in this order. */
internal enum class Series(val valueOf: (Attempt) -> Int?) {
    /** Every attempt counts once here: under the outcome that made it a failure, or else as OK. */
    TCP_OUTCOMES({ if (it.isTcp) it.outcomeNumber else null }),
    QUIC_OUTCOMES({ if (it.isQuic) it.outcomeNumber else null }),
    TCP_TIMES({ if (it.isTcp) it.rttUs?.let(::roundedTime) else null }),
    QUIC_TIMES({ if (it.isQuic) it.rttUs?.let(::roundedTime) else null }),
    TLS_TIMES({ if (it.isTcp) it.tlsUs?.let(::roundedTime) else null }),

    /** Only its size matters. */
    BROWSER_ATTEMPTS({ if (it.isBrowser) 0 else null }),
}

private val Attempt.outcomeNumber get() = (failure ?: Outcome.OUTCOME_OK).value

/** Some TCP and QUIC connections, counted so that others can be added or taken away without any error. */
internal class Rollup private constructor(private val histograms: List<Histogram>) {
    val isEmpty: Boolean get() = histograms.all { it.size == 0 }

    operator fun get(series: Series) = histograms[series.ordinal]

    fun merge(other: Rollup, sign: Int) = Rollup(histograms.zip(other.histograms) { own, its -> own.merge(its, sign) })

    fun encode(): ByteArray = ByteArrayOutputStream().apply { histograms.forEach { it.writeTo(this) } }.toByteArray()

    companion object {
        val EMPTY = of(emptyList(), withTls = false)

        fun of(attempts: List<Attempt>, withTls: Boolean) = Rollup(
            Series.entries.map {
                val isCounted = withTls || it != Series.TLS_TIMES
                if (isCounted) Histogram.of(attempts.mapNotNull(it.valueOf)) else Histogram.EMPTY
            },
        )

        fun decode(bytes: ByteArray) = ByteBuffer.wrap(bytes).let { buffer ->
            Rollup(Series.entries.map { Histogram.readFrom(buffer) })
        }
    }
}

private const val TIME_UNIT_US = 10

/**
 * A time in units of [TIME_UNIT_US], rounded to a tenth of the last digit that the screens show: to 0.01 ms under
 * 10 ms, and to 0.1 ms from there. From a second on it keeps four digits, which bounds the size of a histogram.
 */
private fun roundedTime(timeUs: Long): Int {
    val bounded = timeUs.coerceIn(0, Int.MAX_VALUE.toLong())
    var stepUs = if (bounded < 10_000) 10 else 100
    while (bounded >= 10_000L * stepUs) stepUs *= 10
    return ((bounded + stepUs / 2) / stepUs * stepUs / TIME_UNIT_US).toInt()
}

/** The kinds of connection that a figure is about. */
internal enum class Transport(val outcomes: List<Series>, val times: List<Series>) {
    TCP(listOf(Series.TCP_OUTCOMES), listOf(Series.TCP_TIMES)),
    QUIC(listOf(Series.QUIC_OUTCOMES), listOf(Series.QUIC_TIMES)),
    BOTH(TCP.outcomes + QUIC.outcomes, TCP.times + QUIC.times),
}

internal fun List<Rollup>.figures(transport: Transport = Transport.BOTH): Figures {
    val outcomes = histograms(transport.outcomes)
    val times = histograms(transport.times)
    val attempts = outcomes.sumOf { it.size.toLong() }
    return Figures(
        attempts = attempts,
        samples = times.sumOf { it.size.toLong() },
        failures = attempts - outcomes.sumOf { it.countOf(Outcome.OUTCOME_OK.value) },
        medianMs = times.percentileMs(0.5),
        p90Ms = times.percentileMs(0.9),
    )
}

internal fun List<Rollup>.tlsMedianMs(): Double? = histograms(listOf(Series.TLS_TIMES)).percentileMs(0.5)

internal fun List<Rollup>.failures(): Map<Outcome, Long> {
    val outcomes = histograms(Transport.BOTH.outcomes)
    return (Outcome.entries - Outcome.OUTCOME_OK)
        .associateWith { outcome -> outcomes.sumOf { it.countOf(outcome.value).toLong() } }.filterValues { it > 0 }
}

private fun List<Rollup>.histograms(series: List<Series>): List<Histogram> =
    series.flatMap { wanted -> mapNotNull { rollup -> rollup[wanted].takeIf { it.size > 0 } } }

private fun List<Histogram>.percentileMs(fraction: Double): Double? =
    percentile(fraction, sumOf { it.size }) { valueAt(it).toDouble() * TIME_UNIT_US }?.div(1000)
