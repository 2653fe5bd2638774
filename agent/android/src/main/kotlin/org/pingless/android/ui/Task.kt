package org.pingless.android.ui

import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.setValue
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.launch
import org.pingless.store.AgentException

/** Something slow that the volunteer asked for. It runs once at a time, and in a view model it outlasts a rotation. */
internal class Task(private val scope: CoroutineScope) {
    var isRunning by mutableStateOf(false)
        private set
    var failure by mutableStateOf<AgentException?>(null)

    fun run(work: suspend () -> Unit) {
        if (isRunning) return
        isRunning = true
        failure = null
        scope.launch {
            try {
                work()
            } catch (problem: AgentException) {
                failure = problem
            } finally {
                isRunning = false
            }
        }
    }
}
