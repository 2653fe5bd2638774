package org.pingless.study

import org.pingless.measure.Measurement
import org.pingless.schema.Session
import java.io.Closeable
import java.util.concurrent.CompletableFuture
import java.util.concurrent.ConcurrentLinkedQueue
import java.util.concurrent.TimeUnit
import java.util.concurrent.atomic.AtomicInteger
import java.util.concurrent.atomic.AtomicLong
import java.util.concurrent.locks.LockSupport
import kotlin.concurrent.thread

/**
 * Carries records to the store on a thread of its own. Only [close] blocks, and nothing throws.
 *
 * The time from construction to [close] counts as coverage. Records reach the disk within
 * [delayMs], many to a transaction; with none in hand the thread sleeps without a deadline.
 *
 * @param openStore is called on the writer's thread, at the start and again after a failure.
 * @param onRecord sees each record on the writer's thread, without waiting for the next transaction.
 *   If it throws, it is not called again and the exception goes to [onFailure].
 * @param onFailure is told, on the writer's thread, once each time the store stops working.
 * @param networkKey is the host's name for its attachment to [network], as in [Participant.identifyNetwork].
 */
class RecordWriter(
    private val openStore: () -> Store,
    private val clock: DeviceClock,
    network: Session = Session(),
    private var onRecord: ((Measurement) -> Unit)? = null,
    private val onFailure: (Exception) -> Unit,
    private val queueLimit: Int = 50_000,
    private val delayMs: Long = 5_000,
    networkKey: String? = null,
) : Closeable {
    private val queue = ConcurrentLinkedQueue<Entry>()
    private val queued = AtomicInteger()
    private val unnoticedDrops = AtomicLong()
    private val lost = AtomicLong()

    @Volatile private var stay = Stay(network, networkKey)

    @Volatile private var wakeOnArrival = false

    @Volatile private var closed = false

    /** Guarded by this object's monitor, as are changes of [stay]. */
    private var coveredUntilMs = clock.sinceBootMs()

    // These belong to the writer's thread.
    private val held = ArrayList<Entry>()
    private var store: Store? = null
    private var failing = false

    /** Losses that the store could not be told of. They ride with the next write, and cause none. */
    private var untoldLosses = 0L

    /**
     * Completes once the writer's thread has ended: exceptionally, unless [close] was the reason. A store that
     * cannot be written does not end it.
     */
    val stopped = CompletableFuture<Unit>()

    private val worker = thread(name = "pingless-store", isDaemon = true) {
        val outcome = runCatching(::work)
        runCatching { outcome.onFailure(::abandon) }
        outcome.fold(stopped::complete, stopped::completeExceptionally)
    }

    /** How many records did not reach the store: dropped here or upstream, or lost to a failed write. */
    val lostRecords: Long get() = lost.get()

    fun submit(measurement: Measurement) {
        val size = queued.incrementAndGet()
        if (size > queueLimit || closed) {
            queued.decrementAndGet()
            return countDropped(1)
        }
        queue.add(Entry.Attempt(measurement, stay, clock.now()))
        if (wakeOnArrival || size == TRANSACTION_RECORDS) LockSupport.unpark(worker)
    }

    /** Counts records that were dropped before they got here. */
    fun countDropped(count: Long) {
        lost.addAndGet(count)
        unnoticedDrops.addAndGet(count)
        if (wakeOnArrival) LockSupport.unpark(worker)
    }

    /** Begins a new session: records submitted from now on were measured on [network]. */
    fun changeNetwork(network: Session, networkKey: String? = null) {
        queue.add(endCoverage(next = Stay(network, networkKey)))
        LockSupport.unpark(worker)
    }

    /** Returns once everything submitted is stored, or counted as lost. */
    override fun close() {
        closed = true
        LockSupport.unpark(worker)
        worker.join()
    }

    @Synchronized
    private fun endCoverage(next: Stay? = null): Entry {
        val covered = Entry.Covered(stay, coveredUntilMs, clock.now())
        coveredUntilMs = covered.end.sinceBootMs
        stay = next ?: stay
        return covered
    }

    private fun work() {
        attempt { }
        var dueNs = 0L
        while (!closed) {
            if (held.isEmpty()) {
                awaitArrival { LockSupport.park() }
                dueNs = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(delayMs)
            }
            val arrived = collect()
            val leftNs = dueNs - System.nanoTime()
            when {
                held.isEmpty() || closed -> continue
                leftNs <= 0 || held.size >= TRANSACTION_RECORDS -> write()
                onRecord == null -> LockSupport.parkNanos(leftNs)
                arrived -> LockSupport.parkNanos(minOf(leftNs, BUSY_PAUSE_NS))
                else -> awaitArrival { LockSupport.parkNanos(leftNs) }
            }
        }
        do {
            collect()
            write()
        } while (queue.isNotEmpty())
        closeStore()
    }

    /** The thread is dying, so what it holds is lost, and so is all that comes later. */
    private fun abandon(cause: Throwable) {
        closed = true
        lost.addAndGet(held.count { it is Entry.Attempt }.toLong() + queued.getAndSet(0))
        held.clear()
        queue.clear()
        closeStore()
        onFailure(StudyException(Reason.STORE_FAILED, cause.toString(), cause))
    }

    /** Checks again after raising the flag, since opening or writing the store may have used up an unpark. */
    private inline fun awaitArrival(park: () -> Unit) {
        wakeOnArrival = true
        if (queue.isEmpty() && unnoticedDrops.get() == 0L && !closed) park()
        wakeOnArrival = false
    }

    private fun collect(): Boolean {
        val before = held.size
        while (held.size < TRANSACTION_RECORDS) {
            val entry = queue.poll() ?: break
            held.add(entry)
            if (entry is Entry.Attempt) {
                queued.decrementAndGet()
                show(entry.measurement)
            }
        }
        val drops = unnoticedDrops.getAndSet(0)
        if (drops > 0) held.add(Entry.Lost(drops, clock.sinceBootMs()))
        return held.size > before
    }

    private fun show(measurement: Measurement) {
        try {
            onRecord?.invoke(measurement)
        } catch (failure: Exception) {
            onRecord = null
            onFailure(failure)
        }
    }

    private fun write() {
        val records = held.count { it is Entry.Attempt }
        if (untoldLosses > 0) held.add(Entry.Lost(untoldLosses, clock.sinceBootMs()))
        held.add(endCoverage())
        if (attempt { it.append(clock.bootId, held) }) {
            untoldLosses = 0
            failing = false
        } else {
            lost.addAndGet(records.toLong())
            untoldLosses = records + held.filterIsInstance<Entry.Lost>().sumOf { it.count }
        }
        held.clear()
    }

    private fun attempt(action: (Store) -> Unit): Boolean = try {
        action(store ?: openStore().also { store = it })
        true
    } catch (failure: Exception) {
        closeStore()
        if (!failing) onFailure(failure)
        failing = true
        false
    }

    private fun closeStore() {
        // Every transaction has ended, so a failure to close loses nothing.
        runCatching { store?.close() }
        store = null
    }

    private companion object {
        const val TRANSACTION_RECORDS = 2_000

        /** While records keep coming, `onRecord` gets them in bursts this far apart. */
        const val BUSY_PAUSE_NS = 50_000_000L
    }
}
