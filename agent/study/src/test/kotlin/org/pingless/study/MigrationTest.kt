package org.pingless.study

import org.junit.runner.RunWith
import org.junit.runners.Parameterized
import org.pingless.schema.Batch
import org.pingless.store.CONNECT
import org.pingless.store.Statistics
import org.pingless.store.stats.Selection
import org.pingless.store.stats.Tally
import java.io.File
import java.sql.Connection
import java.sql.DriverManager
import java.util.concurrent.Callable
import java.util.concurrent.Executors
import kotlin.test.BeforeTest
import kotlin.test.Test
import kotlin.test.assertEquals

@RunWith(Parameterized::class)
class MigrationTest(private val version: Int) : StudyScene() {
    private fun <T> sql(file: File, body: Connection.() -> T) =
        DriverManager.getConnection("jdbc:sqlite:$file").use(body)

    private fun rows(file: File, query: String) = sql(file) {
        val found = createStatement().executeQuery(query)
        buildList { while (found.next()) add(List(found.metaData.columnCount) { found.getString(it + 1) }) }
    }

    /** The private key and the server of the dump are gone, so this test's take their place. */
    @BeforeTest fun load() {
        val dump = checkNotNull(javaClass.getResource("/store-$version.sql")).readText()
        sql(device.file) {
            createStatement().executeUpdate(dump)
            prepareStatement("UPDATE member SET key_alias = 'key', public_key = ?, grpc_url = ?").apply {
                setBytes(1, device.keys.create("key").encoded)
                setString(2, server.link.grpc.toString())
            }.executeUpdate()
        }
    }

    @Test fun `a released store keeps its records, its study and its place in the queue`() {
        val numbered = rows(device.file, "SELECT hex(batch) FROM frozen").single().single()
        val code = rows(device.file, "SELECT withdrawal_code FROM member").single().single()
        val names = listOf("plain", "near", "mid", "far").flatMap { name -> List(2) { "$name.example.com" } }
        assertEquals(names, device.records().map { it.domain })
        assertEquals(Standing.ACTIVE to code, membership.run { standing to withdrawalCode })
        assertEquals(4L to device.records()[6].timeMs, membership.run { waitingRecords to waitingSinceMs })

        server.terms = server.terms.copy(consent_version = membership.consentVersion, contact = "Since added")
        assertEquals(4, participant.upload().sentRecords)
        assertEquals(numbered, server.sendings.first().batch.hex().uppercase())
        assertEquals(listOf(2L, 3), server.stored.map(Batch::number))
        assertEquals(names.takeLast(4), server.stored.flatMap { it.records() }.map { it.domain })
        assertEquals(0L to null, membership.run { waitingRecords to waitingSinceMs })
        if (version == 1) assertEquals("Since added", membership.terms.contact)
    }

    @Test fun `a list of domains that the released agent could not read is applied`() {
        server.terms =
            server.terms.copy(consent_version = membership.consentVersion, domains = listOf("far.example.com"))
        // Version 2 keeps the terms, so it does not fetch them before an upload.
        if (version > 1) participant.fetchTerms(server.link)
        participant.upload()
        assertEquals(listOf("far.example.com"), server.stored.flatMap { it.strings })
    }

    @Test fun `the upgrade rolls nothing up, and the figures then count the old records`() {
        val columns = rows(device.file, "SELECT name FROM pragma_table_info('record')").drop(1).joinToString { it[0] }
        sql(device.file) {
            repeat(11) { createStatement().executeUpdate("INSERT INTO record ($columns) SELECT $columns FROM record") }
        }
        val connections = device.records().filter { it.kind == CONNECT.kind }
        assertEquals(emptyList(), rows(device.file, "SELECT * FROM rollup"))
        val statistics = Statistics(device.openStore())
        val figures = statistics.overview(Selection(), connections.last().timeMs).apps.single().figures
        assertEquals(4L shl 11, figures.attempts)
        assertEquals(Tally().apply { connections.forEach(::add) }.percentileMs(0.5)!!, figures.medianMs!!, 0.05)
    }

    @Test fun `several processes can upgrade it at once, and it ends up shaped as a new one`() {
        val pool = Executors.newFixedThreadPool(4)
        pool.invokeAll(List(4) { Callable { device.openStore().close() } }).forEach { it.get() }
        pool.shutdown()
        val new = StudyDevice(folder.newFolder()).apply { openStore().close() }
        for (shape in listOf("pragma_table_info", "pragma_index_info")) {
            val query = "SELECT m.name, m.tbl_name, c.* FROM sqlite_master m, $shape(m.name) c ORDER BY 1, 3"
            assertEquals(rows(new.file, query), rows(device.file, query))
        }
    }

    companion object {
        @JvmStatic
        @Parameterized.Parameters(name = "from version {0}")
        fun versions() = listOf(1, 2)
    }
}
