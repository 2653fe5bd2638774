package org.pingless.android.storage

import android.content.Context
import android.database.sqlite.SQLiteDatabase
import androidx.sqlite.db.SupportSQLiteDatabase
import app.cash.sqldelight.db.QueryResult
import app.cash.sqldelight.db.SqlDriver
import app.cash.sqldelight.db.SqlSchema
import app.cash.sqldelight.driver.android.AndroidSqliteDriver
import org.pingless.store.AgentException
import org.pingless.store.StoreReason
import java.io.File

internal typealias Schema = SqlSchema<QueryResult.Value<Unit>>

private const val NAME = "store.sqlite"

/**
 * The one connection to the store, opened on first use and kept open. Android queues the threads that share
 * it, whereas a second connection would fail after waiting 2.5 s for a long query. It keeps a rollback journal:
 * with a write-ahead log Android may lose a commit in a power cut, and a batch number would be used twice.
 */
internal class StoreFile(private val context: Context, private val schema: Schema, private val onCommit: () -> Unit) {
    private var opened: SqlDriver? = null

    @Synchronized
    fun driver(): SqlDriver {
        val driver = opened ?: open().also { opened = it }
        return object : SqlDriver by driver {
            override fun close() = Unit
        }
    }

    /** Deletes the file. Whoever has the old connection fails, and gets a new one on opening the store again. */
    @Synchronized
    fun delete() {
        opened?.close()
        opened = null
        SQLiteDatabase.deleteDatabase(File(context.noBackupFilesDir, NAME))
    }

    private fun open() = AndroidSqliteDriver(
        schema = schema,
        context = context,
        name = NAME,
        callback = StoreCallback(schema),
        useNoBackupDirectory = true,
    ).apply { addListener("record", "flow") { onCommit() } }
}

private class StoreCallback(schema: Schema) : AndroidSqliteDriver.Callback(schema) {
    override fun onConfigure(db: SupportSQLiteDatabase) {
        db.query("PRAGMA secure_delete = ON").use { it.moveToFirst() }
    }

    override fun onDowngrade(db: SupportSQLiteDatabase, oldVersion: Int, newVersion: Int): Unit =
        throw AgentException(StoreReason.STORE_TOO_NEW)

    /** Android would delete the file unasked, with all of the volunteer's records. */
    override fun onCorruption(db: SupportSQLiteDatabase) = Unit
}
