package org.pingless.android.storage

import android.content.Context
import android.database.sqlite.SQLiteDatabase
import androidx.sqlite.db.SupportSQLiteDatabase
import app.cash.sqldelight.db.SqlDriver
import app.cash.sqldelight.driver.android.AndroidSqliteDriver
import org.pingless.study.Reason
import org.pingless.study.StudyException
import org.pingless.study.sql.Database
import java.io.File

private const val NAME = "store.sqlite"

/**
 * The one connection to the store, opened on first use and kept open. Android queues the threads that share
 * it, whereas a second connection would fail after waiting 2.5 s for a long query. It keeps a rollback journal:
 * with a write-ahead log Android may lose a commit in a power cut, and a batch number would be used twice.
 */
internal class StoreFile(private val context: Context, private val onCommit: () -> Unit) {
    private var opened: SqlDriver? = null

    @Synchronized
    fun driver(): SqlDriver {
        val driver = opened ?: open().also { opened = it }
        return object : SqlDriver by driver {
            override fun close() = Unit
        }
    }

    /** Whoever has the old connection fails, and gets a new one on opening the store again. */
    @Synchronized
    fun delete() {
        opened?.close()
        opened = null
        SQLiteDatabase.deleteDatabase(File(context.noBackupFilesDir, NAME))
    }

    private fun open() = AndroidSqliteDriver(
        schema = Database.Schema,
        context = context,
        name = NAME,
        callback = StoreCallback(),
        useNoBackupDirectory = true,
    ).apply { addListener("record") { onCommit() } }
}

private class StoreCallback : AndroidSqliteDriver.Callback(Database.Schema) {
    override fun onConfigure(db: SupportSQLiteDatabase) {
        db.query("PRAGMA secure_delete = ON").use { it.moveToFirst() }
    }

    override fun onDowngrade(db: SupportSQLiteDatabase, oldVersion: Int, newVersion: Int): Unit =
        throw StudyException(Reason.STORE_TOO_NEW)

    /** Android would delete the file unasked, with all of the volunteer's records. */
    override fun onCorruption(db: SupportSQLiteDatabase) = Unit
}
