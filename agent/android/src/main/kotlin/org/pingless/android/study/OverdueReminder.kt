package org.pingless.android.study

import android.app.Notification
import android.app.NotificationChannel
import android.app.NotificationManager
import android.content.Context
import androidx.core.content.edit
import org.pingless.android.R
import org.pingless.android.tunnel.Notifications
import java.util.concurrent.TimeUnit

/** A notification for the member who never opens the app, and so would not see that nothing is uploaded. */
internal class OverdueReminder(private val context: Context) {
    private val manager get() = context.getSystemService(NotificationManager::class.java)
    private val file get() = context.getSharedPreferences("overdue", Context.MODE_PRIVATE)

    /** Shows the reminder, unless it was shown in the last two weeks. */
    fun show(nowMs: Long) {
        if (!manager.areNotificationsEnabled() || nowMs - file.getLong(SHOWN_AT, 0) in 0..<PAUSE_MS) return
        val name = context.getString(R.string.uploads)
        manager.createNotificationChannel(NotificationChannel(TAG, name, NotificationManager.IMPORTANCE_LOW))
        val notification = Notification.Builder(context, TAG)
            .setSmallIcon(R.drawable.ic_measuring)
            .setContentTitle(context.getString(R.string.overdue_title))
            .setContentText(context.getString(R.string.overdue_reminder))
            .setContentIntent(Notifications(context).openApp())
            .setAutoCancel(true)
        manager.notify(TAG, 0, notification.build())
        file.edit { putLong(SHOWN_AT, nowMs) }
    }

    fun hide() = manager.cancel(TAG, 0)

    private companion object {
        const val TAG = "uploads"
        const val SHOWN_AT = "shown_at_ms"
        val PAUSE_MS = TimeUnit.DAYS.toMillis(14)
    }
}
