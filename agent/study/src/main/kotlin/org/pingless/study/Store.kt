package org.pingless.study

import app.cash.sqldelight.db.QueryResult
import app.cash.sqldelight.db.SqlDriver
import org.pingless.measure.Measurement
import org.pingless.study.sql.Database
import org.pingless.study.sql.Record
import java.io.Closeable

/** A page fits Android's cursor window, and writers wait for no more than one. */
internal const val PAGE_ROWS = 4_000L

/**
 * The device's records and its place in a study, in one SQLite database that several processes may share.
 *
 * The store owns the driver, which should wait for a busy database. Past [capacity] records the oldest are deleted.
 * Every failure, the constructor's too, is a [StudyException].
 *
 * @param keepsRollups is for a host that shows [org.pingless.study.stats.Statistics]: writing then does the work that
 *   would otherwise be left to the next reading.
 * @param checkCancelled is called between the pages of long work, while no lock is held. It cancels by throwing.
 */
class Store(
    private val driver: SqlDriver,
    internal val capacity: Long = 500_000,
    internal val keepsRollups: Boolean = false,
    internal val checkCancelled: () -> Unit = {},
) : Closeable {
    private val database = Database(driver)

    init {
        try {
            if (version() != Database.Schema.version) transaction { upgrade() }
        } catch (failure: Exception) {
            driver.close()
            throw translated(failure)
        }
    }

    /** How many records were lost because the agent fell behind or the store was full. */
    val droppedRecords: Long get() = read { ledgerQueries.dropped().executeAsOne() }

    /** The agent's own traffic with a study, from the UTC day of [sinceMs] on. */
    fun ownBytes(sinceMs: Long = 0): OwnBytes {
        val days = read { trafficQueries.since(Math.floorDiv(sinceMs, DAY_MS)).executeAsList() }
        return OwnBytes(days.sumOf { it.metered }, days.sumOf { it.unmetered })
    }

    /**
     * Deletes what was measured before [timeMs], a page at a time. What a study has yet to get of it waits in the
     * backlog, for [BACKLOG_DAYS] from [nowMs].
     */
    fun deleteOlderThan(timeMs: Long, nowMs: Long = System.currentTimeMillis()) {
        do checkCancelled() while (write { expirePage(timeMs, nowMs) })
        write { trimBacklog(capacity, nowMs) }
        deleteUnused()
    }

    /** Deletes all records, those that wait for an upload too. The device stays in its study. */
    fun erase() = delete { eraseRecords() }

    /** Visits the records, oldest first. It reads a page at a time, so that writers do not wait for [visit]. */
    fun forEachRecord(visit: (Measurement) -> Unit) = forEachRow { visit(it.toMeasurement()) }

    override fun close() = driver.close()

    internal fun forEachRow(visit: (Record) -> Unit) {
        var after = 0L
        do {
            checkCancelled()
            val page = read { recordQueries.page(after, PAGE_ROWS).executeAsList() }
            page.forEach(visit)
            after = page.lastOrNull()?.id ?: after
        } while (page.size.toLong() == PAGE_ROWS)
    }

    internal fun countTraffic(timeMs: Long, bytes: Long, isMetered: Boolean) {
        val day = Math.floorDiv(timeMs, DAY_MS)
        write {
            trafficQueries.addDay(day)
            trafficQueries.add(if (isMetered) bytes else 0, if (isMetered) 0 else bytes, day)
        }
    }

    internal fun <T> read(body: Database.() -> T): T = try {
        database.body()
    } catch (failure: Exception) {
        throw translated(failure)
    }

    /** Locks first: SQLite fails a transaction that has read and then finds another writer, instead of waiting. */
    internal fun <T> write(body: Database.() -> T): T = transaction {
        database.ledgerQueries.lock()
        database.body()
    }

    /**
     * A [write] that also works on a full disk, which has no room for the journal. That is then kept in memory, at the
     * risk that a crash in the middle damages the store. So it is only for what the volunteer has asked for.
     */
    internal fun <T> delete(body: Database.() -> T): T = try {
        write(body)
    } catch (failure: StudyException) {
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
        val wanted = Database.Schema.version
        if (found == 0L) Database.Schema.create(driver) else Database.Schema.migrate(driver, found, wanted)
        driver.execute(null, "PRAGMA user_version = $wanted", 0)
    }

    private fun version(): Long {
        val found = pragma("user_version").toLong()
        if (found > Database.Schema.version) throw StudyException(Reason.STORE_TOO_NEW)
        return found
    }

    private fun pragma(text: String): String = driver.executeQuery(null, "PRAGMA $text", { row ->
        row.next()
        QueryResult.Value(checkNotNull(row.getString(0)))
    }, 0).value

    // Drivers share no exception type: JDBC's are checked and Android's are not. Both quote SQLite's name for the error.
    private fun Exception.isOneOf(vararg errors: String) = errors.any { it in message.orEmpty() }

    private fun translated(failure: Exception): StudyException {
        val reason = if (failure.isOneOf(
                "SQLITE_CORRUPT",
                "SQLITE_NOTADB",
            )
        ) {
            Reason.STORE_DAMAGED
        } else {
            Reason.STORE_FAILED
        }
        return failure as? StudyException ?: StudyException(reason, failure.message, failure)
    }

    private companion object {
        const val DAY_MS = 86_400_000L

        /** "PNGL". */
        const val APPLICATION_ID = 0x504e474c
    }
}

/** Bytes sent and received. They include an allowance for TLS, TCP and IP, which the agent cannot see. */
data class OwnBytes(val metered: Long, val unmetered: Long)
