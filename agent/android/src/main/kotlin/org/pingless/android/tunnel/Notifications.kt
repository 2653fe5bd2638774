package org.pingless.android.tunnel

import android.app.Notification
import android.app.NotificationChannel
import android.app.NotificationManager
import android.app.PendingIntent
import android.content.Context
import android.content.Intent
import android.os.Build
import androidx.annotation.StringRes
import org.pingless.android.R

/** The notifications. Measuring works the same if the volunteer has not allowed them. */
internal class Notifications(private val context: Context) {
    private val manager get() = context.getSystemService(NotificationManager::class.java)

    /** Shown for as long as the service runs. */
    fun ongoing(state: MeasuringState): Notification {
        val (title, text) = when {
            state is MeasuringState.On -> R.string.notice_measuring to R.string.notice_measuring_text
            state is MeasuringState.Starting -> R.string.notice_starting to null
            state is MeasuringState.Stopped && state.lockdown -> R.string.notice_blocked to R.string.notice_blocked_text
            else -> R.string.notice_idle to R.string.notice_idle_text
        }
        val channel = channel("measuring", R.string.channel_measuring, NotificationManager.IMPORTANCE_LOW)
        return builder(channel, title, text).setOngoing(true).setShowWhen(false).apply {
            setCategory(Notification.CATEGORY_SERVICE)
            if (Build.VERSION.SDK_INT >= 31) setForegroundServiceBehavior(Notification.FOREGROUND_SERVICE_IMMEDIATE)
            if (state is MeasuringState.On || state is MeasuringState.Starting) addAction(pauseAction())
        }.build()
    }

    fun showStop(reason: StopReason) {
        if (!manager.areNotificationsEnabled()) return
        val text = when (reason) {
            StopReason.NOT_ACCEPTED -> R.string.notice_stopped_not_accepted
            StopReason.PERMISSION_REFUSED, StopReason.PERMISSION_REVOKED -> R.string.notice_stopped_revoked
            StopReason.ANOTHER_VPN -> R.string.notice_stopped_another_vpn
            StopReason.TUNNEL_FAILED, StopReason.RELAY_FAILED -> R.string.notice_stopped_failed
            StopReason.START_BLOCKED -> R.string.notice_stopped_blocked
        }
        val channel = channel("stopped", R.string.channel_stopped, NotificationManager.IMPORTANCE_DEFAULT)
        manager.notify(STOPPED, builder(channel, R.string.notice_stopped, text).setAutoCancel(true).build())
    }

    fun hideStop() = manager.cancel(STOPPED)

    fun openApp(): PendingIntent? = context.packageManager.getLaunchIntentForPackage(context.packageName)
        ?.let { PendingIntent.getActivity(context, 0, it, PendingIntent.FLAG_IMMUTABLE) }

    private fun pauseAction(): Notification.Action {
        val intent = Intent(context, PauseReceiver::class.java)
        val pause = PendingIntent.getBroadcast(context, 0, intent, PendingIntent.FLAG_IMMUTABLE)
        return Notification.Action.Builder(null, context.getString(R.string.notice_pause), pause).build()
    }

    private fun builder(channel: String, @StringRes title: Int, @StringRes text: Int?): Notification.Builder {
        val words = text?.let(context::getString)
        return Notification.Builder(context, channel)
            .setSmallIcon(R.drawable.ic_measuring)
            .setContentTitle(context.getString(title))
            .setContentText(words)
            .setStyle(Notification.BigTextStyle().bigText(words))
            .setContentIntent(openApp())
            .setOnlyAlertOnce(true)
    }

    private fun channel(id: String, @StringRes name: Int, importance: Int): String {
        val channel = NotificationChannel(id, context.getString(name), importance)
        manager.createNotificationChannel(channel.apply { setShowBadge(false) })
        return id
    }

    companion object {
        const val ONGOING = 1
        const val STOPPED = 2
    }
}
