package org.pingless.android.storage

import android.content.pm.ApplicationInfo
import android.database.sqlite.SQLiteDatabase
import kotlinx.coroutines.cancel
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import org.junit.Test
import org.pingless.android.Choices
import org.pingless.android.Pingless
import org.pingless.android.phone.PhoneTest
import org.pingless.android.study.Schedule
import org.pingless.schema.Session
import org.pingless.store.AgentException
import org.pingless.store.Statistics
import org.pingless.store.StoreReason
import org.pingless.store.stats.Selection
import org.robolectric.shadows.ShadowSQLiteConnection
import java.io.File
import java.nio.ByteBuffer
import java.nio.file.Files
import java.util.concurrent.TimeUnit
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertTrue

internal class StorageTest : PhoneTest() {
    private val file get() = File(phone.context.noBackupFilesDir, "store.sqlite")

    @Test fun `erased records leave no trace in the file, which no backup takes`() = runBlocking {
        phone.record()
        val version = app.records.version.value
        assertTrue(version > 0 && "news.example.com" in file.readText(Charsets.ISO_8859_1))
        app.records.erase()
        assertTrue(app.records.version.value > version)
        assertFalse(
            file.parentFile!!.walk().any {
                it.isFile && "news.example.com" in it.readText(Charsets.ISO_8859_1)
            },
        )
        assertEquals(0, phone.context.applicationInfo.flags and ApplicationInfo.FLAG_ALLOW_BACKUP)
    }

    @Test fun `records expire on schedule, and at once when the retention is shortened`() {
        listOf(31L, 10L, 0L).forEach { phone.record(ageMs = TimeUnit.DAYS.toMillis(it)) }
        phone.startMeasuring()
        phone.await("the schedule") { phone.scheduled(Schedule.RETENTION) != null && count() == 2 }
        app.settings.update { it.copy(retentionDays = 7) }
        phone.await("the shorter retention") { count() == 1 }
    }

    @Test fun `expiry rewrites the file`() = runBlocking {
        // The header's schema cookie, which goes up with each VACUUM.
        fun cookie() = ByteBuffer.wrap(file.readBytes()).getInt(40)
        listOf(8L, 0L).forEach { phone.record(ageMs = TimeUnit.DAYS.toMillis(it)) }
        val before = cookie()
        app.records.keepOnly(days = 7)
        assertEquals(1 to before + 1, count() to cookie())
    }

    @Test fun `a damaged store is reported and kept`() {
        file.writeText("not a database ".repeat(500))
        assertEquals(StoreReason.STORE_DAMAGED, assertFailsWith<AgentException> { app.records.openStore() }.reason)
        phone.startMeasuring()
        phone.await("the failure") {
            app.records.failure.value != null &&
                app.participation.state.value.lastFailure != null
        }
        assertTrue(file.readText().startsWith("not a database"))
    }

    @Test fun `erasing needs no room for a journal`() = runBlocking {
        // As on a phone. Robolectric's own default keeps the journal in memory.
        ShadowSQLiteConnection.setDefaultJournalMode("TRUNCATE")
        phone.record()
        val journal = File("$file-journal").apply { delete() }.toPath()
        Files.createSymbolicLink(journal, File(file.parentFile, "no/where").toPath())
        app.records.erase()
        assertEquals(0, count())
        Files.deleteIfExists(journal)
        phone.record()
        assertTrue(Files.exists(journal), "the store has gone on without a journal")
    }

    @Test fun `an older store is upgraded, with its records, its figures and its study`() = runBlocking {
        SQLiteDatabase.openOrCreateDatabase(file, null).use { old ->
            File("../study/src/test/resources/store-2.sql").readText().split(";\n")
                .filterNot { it.isBlank() || "TRANSACTION" in it || it == "COMMIT" }.forEach(old::execSQL)
        }
        val records = buildList { app.records.read { it.forEachRecord(::add) } }
        val figures = figuresAt(records.last().timeMs)
        assertEquals(Triple(8, 4L, 30.0), Triple(records.size, figures.attempts, figures.medianMs))
        assertEquals(4, app.participation.read { it.membership }?.waitingRecords)
    }

    @Test fun `cancelling a long read ends it at the next page`() = runBlocking {
        phone.record()
        val record = buildList { app.records.read { it.forEachRecord(::add) } }.single()
        app.records.newWriter(Session(), networkKey = null).use { writer -> repeat(9_000) { writer.submit(record) } }
        var visited = 0
        launch { app.records.read { it.forEachRecord { if (visited++ == 0) cancel() } } }.join()
        assertEquals(4_000, visited)
        assertEquals(9_001, figuresAt(record.timeMs).attempts)
    }

    @Test fun `a store from a later release is refused`() {
        SQLiteDatabase.openOrCreateDatabase(file, null).use { it.version = 999 }
        assertEquals(StoreReason.STORE_TOO_NEW, assertFailsWith<AgentException> { app.records.openStore() }.reason)
    }

    @Test fun `choices and the month's relayed bytes outlast the process`() = runBlocking {
        val choices = Choices(true, setOf("com.example.bank"), 5_000_000, 90)
        app.settings.update { choices }
        app.traffic.addRelayed(100)
        app.traffic.addRelayed(23, isLast = true)
        val next = Pingless(phone.context, clock = phone.context.clock)
        next.traffic.refresh()
        assertEquals(choices, next.settings.choices.value)
        assertEquals(Traffic(relayedBytes = 123), next.traffic.traffic.value)

        phone.context.clock.skippedMs += TimeUnit.DAYS.toMillis(31)
        next.traffic.refresh()
        assertEquals(Traffic(), next.traffic.traffic.value)
    }

    private suspend fun figuresAt(nowMs: Long) =
        app.records.read { Statistics(it).overview(Selection(), nowMs) }.apps.single().figures

    private fun count() = buildList { app.records.openStore().use { store -> store.forEachRecord { add(it) } } }.size
}
