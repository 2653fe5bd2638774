package org.pingless.store

import app.cash.sqldelight.db.QueryResult
import app.cash.sqldelight.db.SqlDriver
import org.pingless.measure.Measurement
import org.pingless.store.sql.Database
import org.pingless.store.sql.PAGE_ROWS
import org.pingless.store.sql.Record
import java.io.Closeable

/**
 * The device's records, in one SQLite database that several processes may share.
 *
 * The store owns the driver, which should wait for a busy database and have `secure_delete` on. Past [capacity]
 * records the oldest are deleted. Every failure, the constructor's too, is an [AgentException].
 *
 * @param sharedWith is the study that keeps its own tables in this file. Open a file always with it or always without.
 * @param keepsRollups is for a host that shows [Statistics]: writing then does the work that
 *   would otherwise be left to the next reading.
 * @param checkCancelled is called between the pages of long work, while no lock is held. It cancels by throwing.
 */
class Store(
    private val driver: SqlDriver,
    sharedWith: Sharing.Factory? = null,
    internal val capacity: Long = 500_000,
    internal val keepsRollups: Boolean = false,
    internal val checkCancelled: () -> Unit = {},
) : Closeable {
    private val database = Database(driver)
    private val schema = sharedWith?.schema ?: Database.Schema
    internal val rewriter = Rewriter(driver)
    val sharing: Sharing? = sharedWith?.attachTo(driver)

    init {
        try {
            if (version() != schema.version) transaction { upgrade() }
        } catch (failure: Exception) {
            driver.close()
            throw translated(failure)
        }
    }

    /** How many records were lost because the agent fell behind or the store was full. */
    val droppedRecords: Long get() = read { lossesQueries.dropped().executeAsOne() }

    /**
     * Deletes what was measured before [timeMs], a page at a time. A study first sets aside what it has yet to
     * get of it. The file is rewritten even if nothing was that old, which finishes any deletion that was cut short.
     */
    fun deleteOlderThan(timeMs: Long, nowMs: Long = System.currentTimeMillis()) {
        do checkCancelled() while (write { expirePage(timeMs, nowMs, sharing) })
        write { sharing?.onTrimmed(timeMs, capacity, nowMs) }
        deleteUnused()
        rewriter.rewrite()
    }

    /** Deletes all records, those that wait for an upload too. The device stays in its study. */
    fun erase() = delete { eraseRecords(sharing) }

    /** Visits the records, oldest first. It reads a page at a time, so that writers do not wait for [visit]. */
    fun forEachRecord(visit: (Measurement) -> Unit) = forEachRecord(label = null, visit)

    /** The same for the runs that have this [label], if one is given. */
    fun forEachRecord(label: String?, visit: (Measurement) -> Unit) =
        forEachRow(label = label) { visit(it.toMeasurement()) }

    override fun close() {
        rewriter.beforeClose()
        driver.close()
    }

    internal fun forEachRow(afterId: Long = 0, label: String? = null, visit: (Record) -> Unit) {
        var after = afterId
        do {
            checkCancelled()
            val page = read { recordQueries.page(after, label, PAGE_ROWS).executeAsList() }
            page.forEach(visit)
            after = page.lastOrNull()?.id ?: after
        } while (page.size.toLong() == PAGE_ROWS)
    }

    /** Runs queries outside a transaction. This, [write] and [delete] are for the modules that have SQL, not hosts. */
    fun <T> read(body: Database.() -> T): T = try {
        database.body()
    } catch (failure: Exception) {
        throw translated(failure)
    }

    /**
     * Runs one transaction. It takes the write lock first, because SQLite fails a transaction that has read and then
     * finds another writer, instead of waiting.
     */
    fun <T> write(body: Database.() -> T): T = transaction {
        database.lossesQueries.lock()
        database.body()
    }

    /**
     * A [write] that also works on a full disk, which has no room for the journal. That is then kept in memory, at the
     * risk that a crash in the middle damages the store. So it is only for what the volunteer has asked for.
     */
    fun <T> delete(body: Database.() -> T): T = try {
        write(body)
    } catch (failure: AgentException) {
        if (!failure.isOneOf("SQLITE_FULL", "SQLITE_CANTOPEN", "SQLITE_IOERR")) throw failure
        val usual = read { pragma("journal_mode") }
        try {
            transaction {
                pragma("journal_mode = MEMORY")
                write(body)
            }
        } finally {
            read { pragma("journal_mode = $usual") }
        }
    }

    private fun <T> transaction(body: () -> T): T {
        // On a full disk SQLite rolls back by itself, and the driver's own rollback then fails and hides the cause.
        var cause: Exception? = null
        try {
            return database.transactionWithResult {
                try {
                    body()
                } catch (failure: Exception) {
                    cause = failure
                    throw failure
                }
            }
        } catch (failure: Exception) {
            throw translated(cause ?: failure)
        }
    }

    private fun upgrade() {
        // This write takes the lock, so that only one of several new processes creates the tables.
        driver.execute(null, "PRAGMA application_id = $APPLICATION_ID", 0)
        val found = version()
        val wanted = schema.version
        if (found == 0L) schema.create(driver) else schema.migrate(driver, found, wanted)
        driver.execute(null, "PRAGMA user_version = $wanted", 0)
    }

    private fun version(): Long {
        val found = pragma("user_version").toLong()
        if (found > schema.version) throw AgentException(StoreReason.STORE_TOO_NEW)
        return found
    }

    private fun pragma(text: String): String = driver.executeQuery(null, "PRAGMA $text", { row ->
        row.next()
        QueryResult.Value(checkNotNull(row.getString(0)))
    }, 0).value

    // Drivers share no exception type: JDBC's are checked and Android's are not. Both quote SQLite's name for the error.
    private fun Exception.isOneOf(vararg errors: String) = errors.any { it in message.orEmpty() }

    private fun translated(failure: Exception): AgentException {
        val isDamaged = failure.isOneOf("SQLITE_CORRUPT", "SQLITE_NOTADB")
        val reason = if (isDamaged) StoreReason.STORE_DAMAGED else StoreReason.STORE_FAILED
        return failure as? AgentException ?: AgentException(reason, failure.message, failure)
    }

    private companion object {
        /** "PNGL". */
        const val APPLICATION_ID = 0x504e474c
    }
}
