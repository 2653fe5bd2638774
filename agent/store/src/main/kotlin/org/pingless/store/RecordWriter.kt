package org.pingless.store

import org.pingless.measure.Flow
import org.pingless.measure.FlowProgress
import org.pingless.measure.Measurement
import org.pingless.schema.Kind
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
 * Carries records to the store on a thread of its own. Only [flush] and [close] block, and nothing throws.
 *
 * The time from construction to [close] counts as coverage, except while the network is null. Records reach the disk
 * within [delayMs], or as soon as they fill a transaction, so a long delay needs no longer queue. With none in hand
 * the thread sleeps without a deadline. It never wakes a sleeping device: a commit that fell due meanwhile is made at
 * the next record, or when the rest of the delay has passed awake.
 *
 * @param openStore is called on the writer's thread, at the start and again after a failure.
 * @param onRecord sees each attempt on the writer's thread, without waiting for the next transaction.
 *   If it throws, it is not called again and the exception goes to [onFailure].
 * @param onFlow likewise sees each flow that has ended.
 * @param onFailure is told, on the writer's thread, once each time the store stops working.
 * @param networkKey is the host's name for its attachment to [network], under which a study can name its ISP.
 */
class RecordWriter(
    private val openStore: () -> Store,
    private val clock: DeviceClock,
    network: Session? = Session(),
    private var onRecord: ((Measurement) -> Unit)? = null,
    private val onFailure: (Exception) -> Unit,
    private val queueLimit: Int = 50_000,
    delayMs: Long = 5_000,
    networkKey: String? = null,
    private val run: LabelledRun? = null,
    private var onFlow: ((Flow) -> Unit)? = null,
) : Closeable {
    private val queue = ConcurrentLinkedQueue<Entry>()
    private val flushes = ConcurrentLinkedQueue<CompletableFuture<Unit>>()

    /** Records that are not yet written, in [queue] or in [held]. */
    private val queued = AtomicInteger()
    private val queuedFlows = AtomicInteger()
    private val unnoticedDrops = AtomicLong()
    private val lost = AtomicLong()

    /** The current network's sessions. Null while time does not count as coverage. Guarded by this object's monitor. */
    private var sessions = network?.let { SignalSessions(it, networkKey) }

    @Volatile private var session = sessions?.at(network?.signal_dbm) ?: OpenSession(Session())

    /** When [held] must be written, by the clock that runs on during sleep. */
    @Volatile private var dueSinceBootMs = Long.MAX_VALUE

    @Volatile private var wakeOnArrival = false

    @Volatile private var closed = false

    /** How long a record may wait for others to share its transaction. A change applies to those that wait now. */
    @Volatile var delayMs = delayMs
        set(value) {
            field = value
            LockSupport.unpark(worker)
        }

    /** Guarded by this object's monitor, as are changes of [session]. */
    private var coveredUntilMs = clock.sinceBootMs()

    // These belong to the writer's thread.
    private val held = ArrayList<Entry>()
    private var store: Store? = null
    private var failing = false

    /** Losses that could not be stored. They are added to the next write, but do not cause one. */
    private var untoldLosses = 0L

    /**
     * Completes once the writer's thread has ended: exceptionally, unless [close] was the reason. A store that
     * cannot be written does not end it.
     */
    val stopped = CompletableFuture<Unit>()

    private val worker: Thread = thread(name = "pingless-store", isDaemon = true) {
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
        val now = clock.now()
        queue.add(Entry.Attempt(measurement, session, now))
        val isOverdue = now.sinceBootMs >= dueSinceBootMs
        if (wakeOnArrival || isOverdue || size == TRANSACTION_RECORDS) LockSupport.unpark(worker)
    }

    /** Queues a flow's bytes. Flows have a limit of their own, so that they never cost a record its place. */
    fun submit(progress: FlowProgress) {
        if (closed || queuedFlows.get() >= queueLimit) return
        val size = queuedFlows.incrementAndGet()
        queue.add(Entry.Carried(progress, session, clock.now()))
        if (wakeOnArrival || size == TRANSACTION_RECORDS) LockSupport.unpark(worker)
    }

    /** Counts records that were dropped before they got here. */
    fun countDropped(count: Long) {
        lost.addAndGet(count)
        unnoticedDrops.addAndGet(count)
        if (wakeOnArrival) LockSupport.unpark(worker)
    }

    /**
     * Begins a new session: records submitted from now on were measured on [network]. Null means that the host records
     * nothing for now, so the time until the next change is not coverage.
     */
    @Synchronized
    fun changeNetwork(network: Session?, networkKey: String? = null) {
        endCoverage()?.let(queue::add)
        sessions = network?.let { SignalSessions(it, networkKey) }
        changeSignal(network?.signal_dbm)
        LockSupport.unpark(worker)
    }

    /** Gives later records this signal, or none. It leaves no trace in coverage, and causes no commit. */
    @Synchronized
    fun changeSignal(signalDbm: Int?) {
        sessions?.let { session = it.at(signalDbm) }
    }

    /**
     * Writes everything submitted so far, and returns once it is stored or counted as lost. It makes no empty commit.
     */
    fun flush() {
        val done = CompletableFuture<Unit>()
        flushes.add(done)
        LockSupport.unpark(worker)
        runCatching { CompletableFuture.anyOf(done, stopped).join() }
    }

    /** Writes what is left, and ends the writer's thread. */
    override fun close() {
        closed = true
        LockSupport.unpark(worker)
        worker.join()
    }

    @Synchronized
    private fun endCoverage(): Entry? {
        val now = clock.now()
        val covered = sessions?.let { Entry.Covered(it.withoutSignal, coveredUntilMs, now) }
        coveredUntilMs = now.sinceBootMs
        return covered
    }

    private fun work() {
        attempt { }
        while (!closed) {
            if (flushes.isNotEmpty()) writeForFlush()
            if (held.isEmpty()) awaitArrival { LockSupport.park() }
            val arrived = collect()
            if (held.isEmpty() || closed || flushes.isNotEmpty()) continue
            dueSinceBootMs = held.first().madeSinceBootMs + delayMs
            val leftNs = TimeUnit.MILLISECONDS.toNanos(dueSinceBootMs - clock.sinceBootMs())
            when {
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

    /** Serves one [flush]. It writes until a transaction is not full, which shows that the queue was emptied. */
    private fun writeForFlush() {
        val done = flushes.remove()
        do {
            collect()
            val isFull = held.size >= TRANSACTION_RECORDS
            if (held.isNotEmpty()) write()
        } while (isFull)
        done.complete(Unit)
    }

    /** Counts all queued records as lost and refuses later ones, because the writer's thread is dying. */
    private fun abandon(cause: Throwable) {
        closed = true
        lost.addAndGet(queued.getAndSet(0).toLong())
        held.clear()
        queue.clear()
        closeStore()
        onFailure(AgentException(StoreReason.STORE_FAILED, cause.toString(), cause))
    }

    /**
     * Parks unless there is work. It checks after setting the flag, as the store's own waits may have used up an
     * unpark.
     */
    private inline fun awaitArrival(park: () -> Unit) {
        wakeOnArrival = true
        if (queue.isEmpty() && unnoticedDrops.get() == 0L && flushes.isEmpty() && !closed) park()
        wakeOnArrival = false
    }

    private fun collect(): Boolean {
        val before = held.size
        while (held.size < TRANSACTION_RECORDS) {
            val entry = queue.poll() ?: break
            held.add(entry)
            show(entry)
        }
        val drops = unnoticedDrops.getAndSet(0)
        if (drops > 0) held.add(Entry.Lost(drops, clock.sinceBootMs()))
        return held.size > before
    }

    private fun show(entry: Entry) {
        try {
            if (entry is Entry.Attempt &&
                entry.measurement.kind != Kind.KIND_TRANSFER
            ) {
                onRecord?.invoke(entry.measurement)
            }
            if (entry is Entry.Carried && entry.progress.flow.isOver) onFlow?.invoke(entry.progress.flow)
        } catch (failure: Exception) {
            onRecord = null
            onFlow = null
            onFailure(failure)
        }
    }

    private fun write() {
        dueSinceBootMs = Long.MAX_VALUE
        val records = held.count { it is Entry.Attempt }
        if (untoldLosses > 0) held.add(Entry.Lost(untoldLosses, clock.sinceBootMs()))
        endCoverage()?.let(held::add)
        if (attempt { it.append(clock.bootId, held, run) }) {
            untoldLosses = 0
            failing = false
        } else {
            lost.addAndGet(records.toLong())
            untoldLosses = records + held.filterIsInstance<Entry.Lost>().sumOf { it.count }
        }
        queuedFlows.addAndGet(-held.count { it is Entry.Carried })
        held.clear()
        queued.addAndGet(-records)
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
