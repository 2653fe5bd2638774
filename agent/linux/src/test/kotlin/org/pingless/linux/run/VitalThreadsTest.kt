package org.pingless.linux.run

import java.io.IOException
import java.util.concurrent.CompletableFuture
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith

class VitalThreadsTest {
    private val stopped = CompletableFuture<Unit>()
    private val threads = VitalThreads().apply { add("it", stopped) }

    @Test fun `a thread that dies while the run is closing fails the run`() {
        val failure = assertFailsWith<RunFailure> { threads.checked { stopped.completeExceptionally(Error("bang")) } }
        assertEquals("it failed, and records may be missing: java.lang.Error: bang", failure.message)
    }

    @Test fun `a question that a dead thread left unanswered is reported as its death`() {
        stopped.completeExceptionally(Error("bang"))
        val question = CompletableFuture.failedFuture<Unit>(IOException("no answer"))
        assertEquals(RunFailure.STATUS, assertFailsWith<RunFailure> { threads.checked(question::join) }.status)
    }
}
