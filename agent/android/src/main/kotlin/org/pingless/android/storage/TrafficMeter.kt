package org.pingless.android.storage

import android.content.Context
import androidx.core.content.edit
import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.asStateFlow
import kotlinx.coroutines.flow.update
import org.pingless.store.AgentException
import org.pingless.store.DeviceClock
import org.pingless.study.ownBytes
import java.time.Instant
import java.time.ZoneOffset
import java.time.temporal.ChronoUnit

/** This month's bytes: those relayed for other apps, and the app's own. */
internal data class Traffic(
    val relayedBytes: Long = 0,
    val ownBytes: Long = 0,
    /** The part of [ownBytes] that counts against the allowance. */
    val ownCellularBytesThisMonth: Long = 0,
)

/** When the month of [wallMs] began. It goes by UTC, as the store counts the app's own bytes by UTC days. */
internal fun monthStartMs(wallMs: Long): Long = Instant.ofEpochMilli(wallMs).atOffset(ZoneOffset.UTC)
    .withDayOfMonth(1).truncatedTo(ChronoUnit.DAYS).toInstant().toEpochMilli()

/** Counts the month's [Traffic], for the settings screen and the cellular allowance. */
internal class TrafficMeter(context: Context, private val records: Records, private val clock: DeviceClock) {
    private val file = context.getSharedPreferences("traffic", Context.MODE_PRIVATE)
    private val latest = MutableStateFlow(Traffic())
    private var unsavedBytes = 0L
    private var savedAtMs = clock.sinceBootMs()
    val traffic = latest.asStateFlow()

    /** Reads the app's own bytes from the store again. If the store fails, they stay as they were. */
    suspend fun refresh() {
        addRelayed(0)
        val own = try {
            records.read { it.ownBytes(monthStartMs(clock.wallMs())) }
        } catch (_: AgentException) {
            return
        }
        latest.update { it.copy(ownBytes = own.metered + own.unmetered, ownCellularBytesThisMonth = own.metered) }
    }

    /**
     * Counts relayed bytes. It saves them at most once a minute, and only from [SAVE_STEP_BYTES] on, so a killed
     * process forgets the latest.
     */
    @Synchronized
    fun addRelayed(bytes: Long, isLast: Boolean = false) {
        val month = monthStartMs(clock.wallMs())
        unsavedBytes += bytes
        val total = unsavedBytes + if (file.getLong(MONTH, 0) == month) file.getLong(RELAYED, 0) else 0
        latest.update { it.copy(relayedBytes = total) }
        val isDue = unsavedBytes >= SAVE_STEP_BYTES && clock.sinceBootMs() - savedAtMs >= BACKGROUND_DELAY_MS
        if (!isDue && !isLast) return
        file.edit { putLong(MONTH, month).putLong(RELAYED, total) }
        unsavedBytes = 0
        savedAtMs = clock.sinceBootMs()
    }

    private companion object {
        const val MONTH = "month_start_ms"
        const val RELAYED = "relayed_bytes"
        const val SAVE_STEP_BYTES = 10_000_000
    }
}
