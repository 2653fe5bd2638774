package org.pingless.android.ui

import android.os.SystemClock
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.setValue
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.withTimeoutOrNull
import org.pingless.android.storage.Records
import org.pingless.store.AgentException
import org.pingless.store.Reason
import org.pingless.store.Store

/** The latest result of a query on the store. It is worked out only while a screen calls [follow]. */
internal class Follower<T : Any>(private val records: Records, private val leastRestMs: Long = 0) {
    var value by mutableStateOf<T?>(null)
        private set
    var failure by mutableStateOf<Reason?>(null)
        private set

    /** Runs [query] again whenever the records change. The time that [prepare] takes is not rested for. */
    suspend fun follow(prepare: Store.() -> Unit = {}, query: Store.() -> T): Nothing =
        records.whileShown { keepAsking(prepare, query) }

    private suspend fun keepAsking(prepare: Store.() -> Unit, query: Store.() -> T): Nothing {
        while (true) {
            val version = records.version.value
            var restMs = 0L
            try {
                records.read(prepare)
                val began = SystemClock.uptimeMillis()
                value = records.read(query)
                // However slow the phone, this keeps to a tenth of one core.
                restMs = (9 * (SystemClock.uptimeMillis() - began)).coerceIn(leastRestMs, AGEING_MS)
                failure = null
            } catch (problem: AgentException) {
                failure = problem.reason
            }
            delay(restMs)
            withTimeoutOrNull(AGEING_MS) { records.version.first { it != version } }
        }
    }
}

/** A result is refreshed at least this often, since records age out of a period even while none arrive. */
private const val AGEING_MS = 60_000L
