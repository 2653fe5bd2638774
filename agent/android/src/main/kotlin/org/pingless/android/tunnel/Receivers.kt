package org.pingless.android.tunnel

import android.content.BroadcastReceiver
import android.content.Context
import android.content.Intent
import org.pingless.android.pingless

/** Resumes measuring after a reboot or an update. */
internal class ResumeReceiver : BroadcastReceiver() {
    override fun onReceive(context: Context, intent: Intent) {
        val measuring = context.pingless.measuring
        if (intent.action == Intent.ACTION_BOOT_COMPLETED) measuring.interruptions.onBoot()
        if (intent.action == Intent.ACTION_BOOT_COMPLETED || intent.action == Intent.ACTION_MY_PACKAGE_REPLACED) {
            measuring.resumeAfresh()
        }
    }
}

/** The notification's button. */
internal class PauseReceiver : BroadcastReceiver() {
    override fun onReceive(context: Context, intent: Intent) = context.pingless.measuring.pause()
}
