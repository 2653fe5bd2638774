package org.pingless.study

import com.fasterxml.jackson.dataformat.toml.TomlMapper
import okio.ByteString.Companion.toByteString
import org.pingless.measure.Measurement
import org.pingless.schema.Batch
import org.pingless.schema.Clock
import org.pingless.schema.Columns
import org.pingless.schema.DomainSource
import org.pingless.schema.Fact
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.Session
import org.pingless.schema.Timing
import org.pingless.store.CONNECT
import org.pingless.store.START_MS
import org.pingless.store.cases
import org.pingless.store.fieldsOf
import org.pingless.store.recordOf
import org.pingless.store.schemaFile
import kotlin.test.Test
import kotlin.test.assertEquals

/** Looks at the batch, which is what leaves the device. */
class PrivacyFilterTest {
    private val connect = CONNECT.copy(alpn = "h2")

    private fun batch(vararg records: Measurement) = BatchBuilder()
        .apply { records.forEach { addRecord(it, Session(id = 1), Clock(1, 1)) } }.build(1, "9.9", 0)

    @Test fun `an app's connection goes whole, with its time in whole seconds`() {
        val sent = batch(connect.copy(timeMs = START_MS + 999), connect.copy(timeMs = START_MS - 1, waitUs = 20_000))
        val expected = Columns(
            time_delta_s = listOf(START_MS / 1000, -1),
            clock = listOf(1, 1),
            session = listOf(1, 1),
            kind = List(2) { Kind.KIND_TCP },
            outcome = List(2) { Outcome.OUTCOME_OK },
            app = listOf(1, 1),
            domain = listOf(1, 1),
            domain_source = List(2) { DomainSource.DOMAIN_SOURCE_SNI },
            address = listOf(1, 1),
            port = listOf(443, 443),
            ip_version = listOf(4, 4),
            rtt_us = listOf(20_000, 20_000),
            timing = List(2) { Timing.TIMING_KERNEL_TCP },
            wait_beyond_rtt_us = listOf(300, 1),
            alpn = listOf(2, 2),
        )
        assertEquals(expected, sent.columns)
        assertEquals(listOf("api.example.com", "h2"), sent.strings)
        assertEquals(listOf(connect.address.address.toByteString()), sent.addresses)
    }

    @Test fun `a batch has the fields of the privacy classes that the shared cases allow, and no others`() {
        val table = TomlMapper().readTree(schemaFile("fields.toml"))["fields"]
        for (case in cases("privacy")) {
            val record = recordOf(case)
            val facts = listOf(Fact.FACT_STUN, Fact.FACT_ENCRYPTED_DNS)
            val builder = BatchBuilder(Allowance(case.getValue("study_domains").split(' ') - "", facts))
            val batch = builder.apply { addRecord(record, Session(id = 1), Clock(1, 1)) }.build()
            val sent = fieldsOf(batch.records().singleOrNull()).filterValues { it != null }
            val classes = case.getValue("uploaded").split(' ')
            val allowed = fieldsOf(record).filterValues { it != null }.keys
                .filter { table[it]["privacy"].asText() in classes }
            assertEquals(allowed - "resolver_scope", sent.keys.toList() - "resolver_scope", "$case")
            case["uploaded_scope"]?.let { assertEquals(it, sent["resolver_scope"], "$case") }
            if ("destination" !in classes) assertEquals(emptyList(), batch.strings, "$case")
            if ("address" !in classes) assertEquals(emptyList(), batch.addresses, "$case")
        }
    }

    @Test fun `a batch has the facts that the shared cases allow, by the terms then and by the terms now`() {
        val names = listOf("domain", "domain_source", "ip", "load", "load_direction", "goodput_kbps")
        for (case in cases("consent")) {
            val words = case.getValue("facts").uppercase().split(' ') - ""
            val terms = Allowance(facts = words.map { Fact.valueOf("FACT_$it") })
            val record = recordOf(case)
            for ((then, now) in listOf(terms to Allowance(), Allowance() to terms)) {
                val builder = BatchBuilder(now).apply { addRecord(record, Session(), Clock(), then.mark(record)) }
                val sent = fieldsOf(builder.build().records().singleOrNull())
                assertEquals(case["uploaded"], names.filter { sent[it] != null }.joinToString(" "), "$case")
            }
        }
    }

    @Test fun `a speed is sent as its step`() = cases("goodput").forEach { case ->
        val transfer = connect.copy(kind = Kind.KIND_TRANSFER, goodputKbps = case.getValue("kbps").toInt())
        assertEquals(case.getValue("step").toInt(), batch(transfer).records().single().goodputKbps)
    }

    @Test fun `transfers do not travel in the order in which they ended`() {
        val (short, long) = listOf(5_000, 0).map { connect.copy(kind = Kind.KIND_TRANSFER, timeMs = START_MS + it) }
        assertEquals(listOf(long, short), Batch.ADAPTER.decode(batch(short, long).packed()).records())
    }

    @Test fun `a record without an owner sends no name or address`() {
        val sent = batch(connect.copy(app = null))
        assertEquals(1 to emptyList(), sent.record_count to sent.strings + sent.addresses + sent.apps)
    }

    @Test fun `a record with an empty name stays`() = assertEquals(batch(), batch(connect.copy(domain = "")))
}
