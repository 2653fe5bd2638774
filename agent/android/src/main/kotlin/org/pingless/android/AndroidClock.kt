package org.pingless.android

import android.content.Context
import android.os.SystemClock
import android.provider.Settings
import org.pingless.store.DeviceClock

internal class AndroidClock(context: Context) : DeviceClock {
    /** Android's count of boots. The kernel's own boot id is under /proc, which apps cannot count on reading. */
    override val bootId = Settings.Global.getInt(context.contentResolver, Settings.Global.BOOT_COUNT, 0).toString()

    override fun sinceBootMs() = SystemClock.elapsedRealtime()

    override fun wallMs() = System.currentTimeMillis()
}
