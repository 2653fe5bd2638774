package org.pingless.android.network

import android.content.BroadcastReceiver
import android.content.Context
import android.content.Intent
import android.content.IntentFilter
import android.os.Handler
import android.os.Looper
import android.os.PowerManager

/** Follows the screen, since Android reads the strength of Wi-Fi and of the modem only while that is on. */
internal class ScreenWatch(private val context: Context, private val onChange: () -> Unit) : AutoCloseable {
    private val handler = Handler(Looper.getMainLooper())

    @Volatile var isSignalFresh = context.getSystemService(PowerManager::class.java).isInteractive
        private set

    private val receiver = object : BroadcastReceiver() {
        override fun onReceive(context: Context, intent: Intent) {
            handler.removeCallbacksAndMessages(null)
            if (intent.action == Intent.ACTION_SCREEN_ON) {
                handler.postDelayed({ setFresh(true) }, FIRST_READING_MS)
            } else {
                setFresh(false)
            }
        }
    }

    init {
        val actions = IntentFilter(Intent.ACTION_SCREEN_ON).apply { addAction(Intent.ACTION_SCREEN_OFF) }
        context.registerReceiver(receiver, actions)
    }

    override fun close() {
        context.unregisterReceiver(receiver)
        handler.removeCallbacksAndMessages(null)
    }

    private fun setFresh(isFresh: Boolean) {
        isSignalFresh = isFresh
        onChange()
    }

    private companion object {
        /** Android polls Wi-Fi this often. Until it has, the strength is the one from before the screen went off. */
        const val FIRST_READING_MS = 3_000L
    }
}
