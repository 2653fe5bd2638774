package org.pingless.linux.run

import java.util.concurrent.CompletableFuture
import java.util.concurrent.CompletionException

/** The threads without which a run must not go on or pass for a success: the relay's and the one that measures. */
internal class VitalThreads {
    private val threads = LinkedHashMap<String, CompletableFuture<Unit>>()

    /** Watches a thread, whose [stopped] completes exceptionally if it dies. */
    fun add(name: String, stopped: CompletableFuture<Unit>) {
        threads[name] = stopped
    }

    /** Has [action] run when a thread dies: on that thread, or at once if one is dead already. */
    fun onFailure(action: () -> Unit) {
        for (stopped in threads.values) stopped.whenComplete { _, failure -> if (failure != null) action() }
    }

    /** Fails the run if a thread has died. */
    fun check(consequence: String) {
        val (name, stopped) = threads.entries.find { it.value.isCompletedExceptionally } ?: return
        throw RunFailure("$name failed, and $consequence: ${stopped.handle { _, failure -> failure }.join()}")
    }

    /** Runs [run], which starts and ends the threads. One may yet die after the command has ended. */
    fun <T> checked(run: () -> T): T {
        val result = try {
            run()
        } catch (unanswered: CompletionException) {
            check(consequence = "what the command wrote last may be lost")
            throw unanswered
        }
        check(consequence = "records may be missing")
        return result
    }
}
