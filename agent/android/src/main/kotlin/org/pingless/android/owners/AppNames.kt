package org.pingless.android.owners

import android.content.BroadcastReceiver
import android.content.Context
import android.content.Intent
import android.content.IntentFilter
import android.os.Process
import kotlinx.coroutines.channels.Channel
import org.pingless.schema.App
import java.util.Optional
import java.util.concurrent.ConcurrentHashMap

/**
 * The app behind each UID. The relay holds an app's first answer until its owner is named, so names are looked up
 * ahead of need, and again only when a package changes.
 */
internal class AppNames(private val context: Context, private val apps: InstalledApps) {
    private val byUid = ConcurrentHashMap<Int, Optional<App>>()

    /** Names the app with this UID. Only the first sight of one without a launcher icon asks the package manager. */
    fun owning(uid: Int): App? = (byUid[uid] ?: remember(uid, apps.owning(uid))).orElse(null)

    /** Keeps the names right until it is cancelled. It blocks at times. */
    suspend fun follow(onPackageChange: () -> Unit) {
        val changedUids = Channel<Int>(Channel.UNLIMITED)
        val receiver = object : BroadcastReceiver() {
            override fun onReceive(context: Context, intent: Intent) {
                changedUids.trySend(intent.getIntExtra(Intent.EXTRA_UID, Process.INVALID_UID))
            }
        }
        // An update is announced as a removal and an addition.
        val actions = IntentFilter(Intent.ACTION_PACKAGE_ADDED)
        actions.addAction(Intent.ACTION_PACKAGE_CHANGED)
        actions.addAction(Intent.ACTION_PACKAGE_REMOVED)
        actions.addDataScheme("package")
        context.registerReceiver(receiver, actions)
        try {
            // If the package manager fails here, the name is looked up when it is needed.
            runCatching { apps.likelyOwners().forEach { (uid, app) -> remember(uid, app) } }
            for (uid in changedUids) {
                runCatching { byUid[uid] = Optional.ofNullable(apps.owning(uid)) }.onFailure { byUid.remove(uid) }
                onPackageChange()
            }
        } finally {
            context.unregisterReceiver(receiver)
        }
    }

    /** Caches a name, unless one is there already: that may be newer. */
    private fun remember(uid: Int, app: App?) = Optional.ofNullable(app).let { byUid.putIfAbsent(uid, it) ?: it }
}
