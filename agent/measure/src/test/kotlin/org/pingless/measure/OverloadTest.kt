package org.pingless.measure

import org.pingless.relay.api.FlowPath
import org.pingless.relay.api.OwnerQuery
import org.pingless.relay.api.PathResult
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.ResolverScope
import java.util.concurrent.CompletableFuture
import java.util.concurrent.CountDownLatch
import java.util.concurrent.TimeUnit
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertIs
import kotlin.test.assertNotNull
import kotlin.test.assertNull
import kotlin.test.assertTrue

class OverloadTest {
    /** Runs [script] while the measuring thread is stuck in a look-up, which makes one record. */
    private fun Scene.whileStuck(script: () -> Unit) {
        val stuck = CountDownLatch(1)
        val released = CountDownLatch(1)
        onQuestion = {
            stuck.countDown()
            released.await()
        }
        connect(CHAT)
        assertTrue(stuck.await(60, TimeUnit.SECONDS))
        try {
            script()
        } finally {
            released.countDown()
        }
    }

    private fun Scene.nextRecord() = assertNotNull(records.poll(60, TimeUnit.SECONDS))

    @Test
    fun `every attempt is recorded or counted, wherever the queue fills`() = forSeeds(50) { random ->
        with(Scene(queueBytes = 1000 + random.nextInt(10_000))) {
            whileStuck { repeat(100) { if (random.nextBoolean()) connect(MAIL) else resolve(MAIL, "a.example") } }
            val records = finish()
            assertTrue(droppedCount.get() > 50)
            assertEquals(101, records.size + droppedCount.get())
            assertEquals(setOf(Outcome.OUTCOME_OK), records.map { it.outcome }.toSet())
        }
    }

    @Test
    fun `a missed answer makes no timeout and no wrong name`() = with(Scene(queueBytes = 4000)) {
        resolve(MAIL, "old.example")
        nextRecord()
        whileStuck {
            val path = socket()
            send(path, query("new.example"))
            receive(socket(), ByteArray(4000))
            receive(path, answer("new.example", SERVER))
        }
        // The query is given up together with the names, and only then is there room again for certain.
        while (droppedCount.get() == 0) Thread.sleep(1)
        connect(MAIL)
        val records = finish()
        assertEquals(listOf(CHAT.app, MAIL.app), records.map { it.app })
        assertNull(records.last().domain)
        assertEquals(1, droppedCount.get())
    }

    @Test
    fun `a stream is not read on after a gap`() = with(Scene(queueBytes = 4000)) {
        val connection = checkNotNull(connect(socket()))
        nextRecord()
        whileStuck {
            connection.stream(fromApp = true, framed(query("a.example")) + framed(ByteArray(4000)))
            connection.stream(fromApp = false, framed(answer("a.example")))
        }
        assertEquals(0, connection.wantedBytes())
        assertEquals(listOf(Kind.KIND_TCP), finish().map { it.kind })
        assertEquals(1, droppedCount.get())
    }

    @Test
    fun `queries beyond the limit are counted, and leave no wrong name`() = with(Scene()) {
        resolve(MAIL, "old.example")
        val path = socket()
        repeat(4096) { send(path, query("a.example", id = it)) }
        resolve(MAIL, "new.example")
        connect(MAIL)
        val records = finish()
        assertEquals(listOf(4098, 1), listOf(records.size, droppedCount.get()))
        assertNull(records.single { it.kind == Kind.KIND_TCP }.domain)
    }

    @Test
    fun `a device that fails leaves its answers unknown`() {
        val records = recordsOf {
            onQuestion = { throw SecurityException("not the active VPN any more") }
            resolve(MAIL, "a.example")
            resolve(MAIL, "a.example")
            send(socket(server = address("192.168.1.1")), query("a.example"))
            connect(MAIL)
        }
        assertEquals(List(4) { null }, records.map { it.app })
        assertEquals(ResolverScope.RESOLVER_SCOPE_PUBLIC, records.first().resolverScope)
        assertEquals(ResolverScope.RESOLVER_SCOPE_PRIVATE, records.last().resolverScope)
    }

    private fun Scene.askOwner(socket: FlowPath) = CompletableFuture<Int?>().also { answer ->
        recorder.findOwner(
            object : OwnerQuery {
                override val isTcp = true
                override val path = socket

                override fun answer(owner: Int?) {
                    answer.complete(owner)
                }
            },
        )
    }

    @Test
    fun `the relay's query about an owner is answered, at once if there is no room for it`() =
        with(Scene(queueBytes = 1000)) {
            assertEquals(MAIL.instance, askOwner(socket()).get(60, TimeUnit.SECONDS))
            whileStuck {
                val answers = List(10) { askOwner(socket()) }
                assertEquals(listOf(false, true), listOf(answers.first().isDone, answers.last().isDone))
            }
            finish()
            assertEquals(0, droppedCount.get())
        }

    @Test
    fun `an attempt that the relay turned away is counted`() = with(Scene()) {
        recorder.refused()
        assertEquals(emptyList(), finish())
        assertEquals(1, droppedCount.get())
    }

    @Test
    fun `the death of the measuring thread is told, and holds up no answer`() = with(Scene()) {
        onQuestion = { throw OutOfMemoryError("made up") }
        connect(MAIL)
        assertIs<OutOfMemoryError>(recorder.stopped.handle { _, failure -> failure }.get(60, TimeUnit.SECONDS))
        assertTrue(askOwner(socket()).isDone)
        assertEquals(emptyList(), finish())
    }

    @Test
    fun `no payload stops the measuring`() = forSeeds(20) { random ->
        val records = recordsOf {
            val path = socket()
            val connection = checkNotNull(connect(path))
            repeat(500) {
                val bytes = random.damagedMessage()
                when (random.nextInt(4)) {
                    0 -> send(path, bytes)
                    1 -> receive(path, bytes)
                    2 -> recorder.datagramFailed(path, bytes, PathResult.REFUSED, now)
                    else -> connection.stream(random.nextBoolean(), framed(bytes))
                }
            }
            connect(CHAT)
        }
        assertEquals(1, records.count { it.app == CHAT.app })
    }
}
