package org.pingless.store

import org.junit.Rule
import org.junit.rules.TemporaryFolder
import org.junit.rules.Timeout
import org.pingless.schema.NetworkType
import org.pingless.schema.Session
import java.io.IOException
import java.util.concurrent.CountDownLatch
import java.util.concurrent.ExecutionException
import java.util.concurrent.LinkedBlockingQueue
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertSame
import kotlin.test.assertTrue

class RecordWriterTest {
    @get:Rule val folder = TemporaryFolder()

    @get:Rule val timeout: Timeout = Timeout.seconds(120)
    private val device by lazy { TestDevice(folder.root) }
    private val failures = LinkedBlockingQueue<Exception>()
    private val hour = 3_600_000L

    private fun await(condition: () -> Boolean) {
        while (!condition()) Thread.sleep(10)
    }

    private fun RecordWriter.submit(ports: IntRange) = ports.forEach { submit(CONNECT.copy(port = it)) }

    @Test fun `closing stores everything, in order`() {
        RecordWriter(device::openStore, device.clock, onFailure = failures::add, delayMs = hour).use {
            it.submit(1..9_000)
        }
        assertEquals((1..9_000).toList(), device.records().map { it.port })
        assertTrue(failures.isEmpty())
    }

    @Test fun `records are written unasked, and then the thread sleeps without a deadline`() {
        val threads = LinkedBlockingQueue<Thread>()
        val open = { device.openStore().also { threads.add(Thread.currentThread()) } }
        val running = object : DeviceClock by device.clock {
            override fun sinceBootMs() = System.nanoTime() / 1_000_000
        }
        RecordWriter(open, running, onFailure = failures::add, delayMs = 20).use { writer ->
            val thread = threads.take()
            for (port in 1..2) {
                writer.submit(port..port)
                await { device.records().size == port && thread.state == Thread.State.WAITING }
            }
        }
    }

    @Test fun `a commit that fell due while the device slept is made at the next record`() {
        val threads = LinkedBlockingQueue<Thread>()
        val open = { device.openStore().also { threads.add(Thread.currentThread()) } }
        RecordWriter(open, device.clock, onFailure = failures::add, delayMs = hour).use { writer ->
            val thread = threads.take()
            writer.submit(1..1)
            await { thread.state == Thread.State.TIMED_WAITING }
            assertEquals(emptyList(), device.records())
            device.clock.uptimeMs += hour
            writer.submit(2..2)
            await { device.records().size == 2 }
        }
    }

    @Test fun `time without a network is not covered`() {
        RecordWriter(device::openStore, device.clock, network = null, onFailure = failures::add).use {
            for (network in listOf(Session(), null, Session(), null)) {
                device.clock.uptimeMs += 10_000
                it.changeNetwork(network)
            }
            device.clock.uptimeMs += 10_000
        }
        val coverage = device.openStore().read { coverageQueries.touching(device.clock.bootId, 0, 999).executeAsList() }
        assertEquals(listOf(110L to 120L, 130L to 140L), coverage.map { it.start_s to it.end_s })
    }

    @Test fun `a flush writes what waits, and nothing if nothing does`() {
        val writer = RecordWriter(device::openStore, device.clock, onFailure = failures::add, delayMs = hour)
        for (last in listOf(1, 4_500)) {
            writer.submit(device.records().size + 1..last)
            writer.flush()
            assertEquals((1..last).toList(), device.records().map { it.port })
        }
        val before = device.file.readBytes()
        device.clock.uptimeMs += 10_000
        writer.flush()
        assertContentEquals(before, device.file.readBytes())
        writer.close()
        writer.flush()
    }

    @Test fun `a shorter delay applies to the records that wait`() {
        val seen = CountDownLatch(1)
        val onRecord = { _: Any -> seen.countDown() }
        RecordWriter(device::openStore, device.clock, Session(), onRecord, failures::add, delayMs = hour).use {
            it.submit(1..1)
            seen.await()
            assertEquals(emptyList(), device.records())
            device.clock.uptimeMs += 1
            it.delayMs = 1
            await { device.records().size == 1 }
        }
    }

    @Test fun `a burst is written before the delay is over, so it does not fill the queue`() {
        val writer =
            RecordWriter(device::openStore, device.clock, onFailure = failures::add, queueLimit = 4_000, delayMs = hour)
        val store = device.openStore()
        for (burst in 1..10L) {
            // The writer takes these in hand before the rest come.
            writer.submit(1..10)
            Thread.sleep(20)
            writer.submit(11..2_000)
            await { store.read { recordQueries.lastId().executeAsOne() } == burst * 2_000 }
        }
        writer.close()
        assertEquals(0L to 20_000, writer.lostRecords to device.records().size)
    }

    @Test fun `the host sees each record before it is written`() {
        val seen = LinkedBlockingQueue<Int>()
        RecordWriter(device::openStore, device.clock, Session(), { seen.add(it.port) }, failures::add, delayMs = hour)
            .use { writer ->
                for (port in 1..3) {
                    writer.submit(port..port)
                    assertEquals(port, seen.take())
                    Thread.sleep(100)
                }
                assertEquals(emptyList(), device.records())
            }
    }

    @Test fun `while the store is stuck, submitting goes on and the excess is counted`() {
        val unstuck = CountDownLatch(1)
        val open = { unstuck.await().let { device.openStore() } }
        val writer = RecordWriter(open, device.clock, onFailure = failures::add, queueLimit = 10)
        writer.submit(1..25)
        writer.countDropped(3)
        unstuck.countDown()
        writer.close()
        assertEquals((1..10).toList(), device.records().map { it.port })
        assertEquals(18L to 18L, writer.lostRecords to device.openStore().droppedRecords)
    }

    @Test fun `a full disk is reported, and its losses are counted once there is room`() {
        device.openStore()
        val pages = (device.file.length() / 4096).toString()
        val drivers = LinkedBlockingQueue(listOf(device.driver("max_page_count" to pages), device.driver()))
        val unstuck = CountDownLatch(1)
        val open = { unstuck.await().let { Store(drivers.take()) } }
        val writer = RecordWriter(open, device.clock, onFailure = failures::add, delayMs = 0)
        writer.submit(1..1_000)
        unstuck.countDown()
        assertContains(failures.take().message!!, "full")
        writer.submit(7..7)
        writer.close()
        assertEquals(listOf(7), device.records().map { it.port })
        assertEquals(1_000L to 1_000L, writer.lostRecords to device.openStore().droppedRecords)
    }

    @Test fun `a store that never opens is reported once, and the host still sees the records`() {
        var seen = 0
        val open = { throw AgentException(StoreReason.STORE_FAILED) }
        RecordWriter(open, device.clock, Session(), { seen++ }, failures::add).use { it.submit(1..5_000) }
        assertEquals(5_000 to 1, seen to failures.size)
    }

    @Test fun `a failing callback is reported once and costs no record`() {
        RecordWriter(device::openStore, device.clock, Session(), { throw IOException() }, failures::add).use {
            it.submit(1..3)
        }
        assertEquals(3 to 1, device.records().size to failures.size)
    }

    @Test fun `the death of its thread is announced, its losses are counted, and closing returns`() {
        val cause = OutOfMemoryError()
        val writer = RecordWriter(device::openStore, device.clock, Session(), { throw cause }, failures::add)
        writer.submit(1..1)
        assertSame(cause, assertFailsWith<ExecutionException> { writer.stopped.get() }.cause)
        writer.submit(2..3)
        writer.flush()
        writer.close()
        assertEquals(3L to cause, writer.lostRecords to failures.single().cause)
    }

    @Test fun `it stops normally when closed, even if the store has failed`() {
        val writer = RecordWriter({ throw IOException() }, device.clock, onFailure = failures::add)
        failures.take()
        writer.close()
        assertEquals(Unit, writer.stopped.getNow(null))
    }

    @Test fun `a change of network splits records and coverage, and a quiet stay is covered too`() {
        val cellular = Session(network = NetworkType.NETWORK_TYPE_CELLULAR)
        RecordWriter(device::openStore, device.clock, onFailure = failures::add, delayMs = hour).use {
            device.clock.uptimeMs += 10_000
            it.changeNetwork(cellular)
            it.submit(1..1)
            device.clock.uptimeMs += 5_000
        }
        device.openStore().read {
            val coverage = coverageQueries.touching(device.clock.bootId, 0, 999).executeAsList()
            assertEquals(listOf(100L to 110L, 110L to 115L), coverage.map { it.start_s to it.end_s })
            val session = recordQueries.page(0, null, 9).executeAsOne().session
            assertEquals(coverage.last().session, session)
            assertEquals(cellular, Session.ADAPTER.decode(sessionQueries.byId(session).executeAsOne().facts))
        }
    }
}
