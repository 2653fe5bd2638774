package org.pingless.android.storage

import android.content.BroadcastReceiver
import android.content.Context
import android.content.Intent
import android.content.IntentFilter
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.ensureActive
import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.asStateFlow
import kotlinx.coroutines.flow.update
import kotlinx.coroutines.withContext
import org.pingless.schema.Session
import org.pingless.store.AgentException
import org.pingless.store.DeviceClock
import org.pingless.store.RecordWriter
import org.pingless.store.Sharing
import org.pingless.store.Store
import org.pingless.store.StoreReason
import java.util.concurrent.CopyOnWriteArrayList
import java.util.concurrent.TimeUnit

/** Each commit syncs the flash several times, so records wait this long for others while nobody is looking. */
internal const val BACKGROUND_DELAY_MS = 60_000L
private const val SHOWN_DELAY_MS = 2_000L

/** The records on this phone. */
internal class Records(
    private val context: Context,
    private val clock: DeviceClock,
    private val sharedWith: Sharing.Factory,
) {
    private val changes = MutableStateFlow(0L)
    private val latestFailure = MutableStateFlow<AgentException?>(null)
    private val file = StoreFile(context, sharedWith.schema, ::onCommit)
    private val writers = CopyOnWriteArrayList<RecordWriter>()

    /** How many screens show results. Guarded by this object's monitor. */
    private var screens = 0
    private val commitDelayMs get() = if (screens > 0) SHOWN_DELAY_MS else BACKGROUND_DELAY_MS

    /** Android does not stop a service before it powers off, but it waits for this. */
    private val onShutdown = object : BroadcastReceiver() {
        override fun onReceive(context: Context, intent: Intent) = writers.forEach(RecordWriter::flush)
    }
    private var isWatchingShutdown = false

    /** Goes up whenever records have been written or deleted. */
    val version = changes.asStateFlow()

    /** Why records cannot be written, as on a full disk; null again once some have been. */
    val failure = latestFailure.asStateFlow()

    /** Opens the store. It blocks, and fails with an [AgentException]. */
    fun openStore(checkCancelled: () -> Unit = {}) =
        Store(file.driver(), sharedWith, keepsRollups = true, checkCancelled = checkCancelled)

    /** Runs [query] off the main thread. Cancelling it ends a long query at its next page. */
    suspend fun <T> read(query: (Store) -> T): T = withContext(Dispatchers.IO) { openStore(::ensureActive).use(query) }

    @Synchronized
    fun newWriter(session: Session?, networkKey: String?): RecordWriter {
        if (!isWatchingShutdown) context.registerReceiver(onShutdown, IntentFilter(Intent.ACTION_SHUTDOWN))
        isWatchingShutdown = true
        val writer = RecordWriter(
            ::openStore,
            clock,
            session,
            onFailure = ::onFailure,
            delayMs = commitDelayMs,
            networkKey = networkKey,
        )
        writers.add(writer)
        writer.stopped.whenComplete { _, _ -> writers.remove(writer) }
        return writer
    }

    /** Stores the records that wait for the next commit. Call it before anything that is about all records. */
    suspend fun flush() = withContext(Dispatchers.IO) { writers.forEach(RecordWriter::flush) }

    /** Has new records stored promptly while [show] runs. */
    suspend fun <T> whileShown(show: suspend () -> T): T {
        countScreens(1)
        try {
            return show()
        } finally {
            countScreens(-1)
        }
    }

    /** Deletes every record, sent or not. A study's membership stays. */
    suspend fun erase() {
        flush()
        despiteDamage { read(Store::erase) }
    }

    /** For an [action] that deletes every record: if the store is damaged, it is tried again on a new one. */
    suspend fun despiteDamage(action: suspend () -> Unit) = try {
        action()
    } catch (failure: AgentException) {
        if (failure.reason != StoreReason.STORE_DAMAGED) throw failure
        withContext(Dispatchers.IO) { file.delete() }
        onCommit()
        action()
    }

    /** Deletes older records. A failure goes to [failure], since nobody waits for this. */
    suspend fun keepOnly(days: Int) = try {
        val nowMs = clock.wallMs()
        read { it.deleteOlderThan(nowMs - TimeUnit.DAYS.toMillis(days.toLong()), nowMs) }
    } catch (failure: AgentException) {
        onFailure(failure)
    }

    @Synchronized
    private fun countScreens(change: Int) {
        screens += change
        writers.forEach { it.delayMs = commitDelayMs }
    }

    private fun onCommit() {
        latestFailure.value = null
        changes.update { it + 1 }
    }

    private fun onFailure(failure: Exception) {
        latestFailure.value = failure as? AgentException ?: AgentException(StoreReason.STORE_FAILED, failure.message)
    }
}
