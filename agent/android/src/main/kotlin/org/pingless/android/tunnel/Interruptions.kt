package org.pingless.android.tunnel

import android.content.Context
import androidx.core.content.edit
import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.asStateFlow
import org.pingless.store.DeviceClock
import java.util.concurrent.TimeUnit

/**
 * Notices when measuring was wanted but did not run for long, so that the volunteer can be told. A killed process
 * can write nothing, so the service leaves a mark every few minutes, and the next one sees how old that is.
 */
internal class Interruptions(context: Context, private val clock: DeviceClock) {
    private val file = context.getSharedPreferences("interruptions", Context.MODE_PRIVATE)
    private val latest = MutableStateFlow(file.getLong(LENGTH, 0).takeIf { it > 0 })

    /** The length of the last interruption, until the volunteer dismisses it. */
    val lengthMs = latest.asStateFlow()

    /** The service has begun to measure. */
    @Synchronized
    fun onStart() {
        if (file.contains(MARK_BOOT)) {
            val lengthMs = sinceMarkMs()
            if (lengthMs > TOLERATED_MS) store(lengthMs, beganAtBoot = !isMarkOfThisBoot())
        }
        mark()
    }

    @Synchronized
    fun onStillRunning() {
        if (!isMarkOfThisBoot() || sinceMarkMs() >= MARK_EVERY_MS) mark()
    }

    /** The volunteer, or a fault that has a notice of its own, has ended measuring. */
    @Synchronized
    fun onEnd() = file.edit { remove(MARK_BOOT) }

    /** Android has started the app after a reboot. That waits for the first unlock, which is no interruption. */
    @Synchronized
    fun onBoot() {
        if (!isMarkOfThisBoot()) onEnd()
        if (file.getBoolean(BEGAN_AT_BOOT, false)) dismiss()
    }

    @Synchronized
    fun dismiss() = store(null, beganAtBoot = false)

    private fun isMarkOfThisBoot() = file.getString(MARK_BOOT, null) == clock.bootId

    private fun sinceMarkMs() = clock.sinceBootMs() - if (isMarkOfThisBoot()) file.getLong(MARK_TIME, 0) else 0

    private fun mark() = file.edit {
        putString(MARK_BOOT, clock.bootId)
        putLong(MARK_TIME, clock.sinceBootMs())
    }

    private fun store(lengthMs: Long?, beganAtBoot: Boolean) {
        file.edit {
            putLong(LENGTH, lengthMs ?: 0)
            putBoolean(BEGAN_AT_BOOT, beganAtBoot)
        }
        latest.value = lengthMs
    }

    private companion object {
        const val MARK_BOOT = "mark_boot"
        const val MARK_TIME = "mark_since_boot_ms"
        const val LENGTH = "length_ms"
        const val BEGAN_AT_BOOT = "began_at_boot"

        val MARK_EVERY_MS = TimeUnit.MINUTES.toMillis(5)

        /** A mark's age and a period of [RestartWorker], with some to spare. */
        val TOLERATED_MS = TimeUnit.MINUTES.toMillis(30)
    }
}
