package org.pingless.study

import org.pingless.store.DeviceClock
import org.pingless.study.sql.Member
import kotlin.math.abs
import kotlin.random.Random

/** A connection costs as much as 150 records, so a scheduled upload waits until it has this many. */
private const val WORTHWHILE_RECORDS = 500

/** Or until this long after the last. A host that asks every hour then uploads at least every five hours. */
private const val LONGEST_PAUSE_MS = 9 * 1_800_000L

private const val FIRST_BACK_OFF_MS = 30_000L
private const val LONGEST_BACK_OFF_MS = 4 * 3_600_000L

/** Whether a scheduler should upload now. The first upload is not put off, so a new member sees that it works. */
internal fun Member.isUploadDue(clock: DeviceClock): Boolean {
    if (standing != Standing.ACTIVE || retryInMs(clock) > 0) return false
    if (uploaded_at_ms == null || failure != null || waiting_records >= WORTHWHILE_RECORDS) return true
    // The server takes nothing once the study has ended.
    if (acceptedTerms.ends_at_s in 1..(clock.wallMs() + LONGEST_PAUSE_MS) / 1000) return true
    // An upload that was cut short leaves older records behind, and a clock that was set back leaves later times.
    return listOfNotNull(uploaded_at_ms, waiting_since_ms).any { abs(clock.wallMs() - it) >= LONGEST_PAUSE_MS }
}

/** How long to stay away after [earlierFailures] and one more. */
internal fun backOffMs(earlierFailures: Long, pushBackMs: Long?): Long {
    val doubled = FIRST_BACK_OFF_MS shl minOf(earlierFailures, 20).toInt()
    return jittered(maxOf(minOf(doubled, LONGEST_BACK_OFF_MS), pushBackMs ?: 0))
}

/** Lengthens a delay by up to half, at random, so that devices which failed together do not retry together. */
internal fun jittered(delayMs: Long) = delayMs + Random.nextLong(delayMs / 2 + 1)
