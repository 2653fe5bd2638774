package org.pingless.measure

import org.pingless.relay.api.PathResult
import org.pingless.schema.DomainSource
import org.pingless.schema.Flag.FLAG_AMBIGUOUS
import org.pingless.schema.Flag.FLAG_DNS_OVER_TCP
import org.pingless.schema.Flag.FLAG_DNS_TRUNCATED
import org.pingless.schema.Flag.FLAG_NO_ROUTE
import org.pingless.schema.Flag.FLAG_RETRANSMITTED
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.ResolverScope
import org.pingless.schema.Timing
import java.net.InetSocketAddress
import java.util.concurrent.TimeUnit
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertNotNull

class DnsRecordTest {
    private val scene = Scene()
    private val path = scene.socket()
    private val answered = Measurement(
        timeMs = 0,
        kind = Kind.KIND_DNS,
        outcome = Outcome.OUTCOME_OK,
        address = RESOLVER,
        port = 53,
        app = MAIL.app,
        domain = "a.example",
        domainSource = DomainSource.DOMAIN_SOURCE_QUESTION,
        rttUs = 12_000,
        timing = Timing.TIMING_KERNEL_RECEIVE,
        waitUs = 12_000,
        dnsType = 1,
        resolverScope = ResolverScope.RESOLVER_SCOPE_PUBLIC,
    )
    private val untimed = answered.copy(rttUs = null, timing = Timing.TIMING_UNSPECIFIED)
    private val overTcp = answered.copy(timing = Timing.TIMING_EVENT_LOOP, flags = setOf(FLAG_DNS_OVER_TCP))

    private fun expect(vararg expected: Measurement, script: Scene.() -> Unit) {
        val records = scene.apply(script).finish().filter { it.kind == Kind.KIND_DNS }
        assertEquals(expected.toList(), records.map { it.copy(timeMs = 0) })
    }

    @Test
    fun `a query has one record, whatever the case of its name and however often it is answered`() = expect(answered) {
        send(path, query("A.eXample"))
        repeat(2) { receive(path, answer("a.EXAMPLE", SERVER), afterMs = 12) }
    }

    @Test
    fun `an answer must match the socket, resolver, id, name and type`() = expect(answered) {
        send(path, query("a.example"))
        val stranger = InetSocketAddress(SERVER, 53)
        receive(socket(), answer("a.example"))
        receive(path.copy(destination = stranger, server = stranger), answer("a.example"))
        receive(path, answer("a.example", id = 2))
        receive(path, answer("b.example"))
        receive(path, answer("a.example", type = 28))
        receive(path, query("a.example"))
        send(path, answer("a.example"))
        receive(path, answer("a.example"), afterMs = 6)
    }

    @Test
    fun `two queries with one id are kept apart`() =
        expect(answered.copy(dnsType = 28, rttUs = 2000, waitUs = 2000), answered) {
            send(path, query("a.example"))
            send(path, query("a.example", type = 28), afterMs = 3)
            receive(path, answer("a.example", type = 28), afterMs = 2)
            receive(path, answer("a.example"), afterMs = 7)
        }

    @Test
    fun `a repeated query has a wait but no round trip`() =
        expect(untimed.copy(waitUs = 5_012_000, flags = setOf(FLAG_RETRANSMITTED, FLAG_AMBIGUOUS))) {
            send(path, query("a.example"))
            send(path, query("a.example"), afterMs = 5000)
            repeat(2) { receive(path, answer("a.example"), afterMs = 12) }
        }

    @Test
    fun `an answer that arrived before its query left has no round trip`() =
        expect(untimed.copy(waitUs = 1, flags = setOf(FLAG_AMBIGUOUS))) {
            send(path, query("a.example"))
            receive(path, answer("a.example"), afterMs = -1)
        }

    @Test
    fun `error codes and truncation are kept`() = expect(
        answered.copy(outcome = Outcome.OUTCOME_SERVFAIL),
        answered.copy(outcome = Outcome.OUTCOME_NXDOMAIN),
        answered.copy(outcome = Outcome.OUTCOME_SERVFAIL),
        answered.copy(outcome = Outcome.OUTCOME_REFUSED),
        answered.copy(flags = setOf(FLAG_DNS_TRUNCATED)),
    ) {
        for (flags in listOf(2, 3, 4, 5, 0x200)) {
            send(path, query("a.example"))
            receive(path, answer("a.example", flags = flags), afterMs = 12)
        }
    }

    @Test
    fun `an answer without a question, or a damaged one, counts by its id`() =
        expect(answered.copy(outcome = Outcome.OUTCOME_REFUSED), answered) {
            send(path, query("a.example"))
            receive(path, words(2, 0x8185, 0, 0, 0, 0))
            receive(path, words(1, 0x8185, 0, 0, 0, 0), afterMs = 11)
            send(path, query("a.example"))
            receive(path, answer("a.example", SERVER).copyOf(30), afterMs = 12)
        }

    @Test
    fun `errors of the path end the query that they quote`() = expect(
        answered.copy(outcome = Outcome.OUTCOME_REFUSED, timing = Timing.TIMING_EVENT_LOOP),
        untimed.copy(outcome = Outcome.OUTCOME_UNREACHABLE),
        untimed.copy(outcome = Outcome.OUTCOME_UNREACHABLE, flags = setOf(FLAG_NO_ROUTE)),
    ) {
        for (result in listOf(PathResult.REFUSED, PathResult.UNREACHABLE, PathResult.NO_ROUTE)) {
            send(path, query("a.example"))
            recorder.datagramFailed(path, query("a.example").copyOf(14), result, at(12))
        }
    }

    @Test
    fun `an error that quotes nothing explains the silence of its socket only`() = expect(
        untimed.copy(outcome = Outcome.OUTCOME_UNREACHABLE, waitUs = null),
        untimed.copy(outcome = Outcome.OUTCOME_ABORTED, waitUs = null),
    ) {
        send(path, query("a.example"))
        send(socket(), query("a.example"))
        recorder.datagramFailed(path, ByteArray(0), PathResult.UNREACHABLE, at(12))
    }

    @Test
    fun `a query times out without any further event`() = with(scene) {
        now = System.nanoTime() - 9_900 * MS
        send(path, query("a.example"))
        val record = assertNotNull(records.poll(60, TimeUnit.SECONDS))
        assertEquals(untimed.copy(record.timeMs, outcome = Outcome.OUTCOME_TIMEOUT, app = null, waitUs = null), record)
        receive(path, answer("a.example"), afterMs = 11_000)
        assertEquals(emptyList(), finish())
    }

    @Test
    fun `the root has no domain`() =
        expect(answered.copy(domain = null, domainSource = DomainSource.DOMAIN_SOURCE_UNSPECIFIED)) {
            send(path, query("."))
            receive(path, answer("."), afterMs = 12)
        }

    @Test
    fun `the record names the real resolver and its kind`() {
        val kinds = mapOf(
            ResolverScope.RESOLVER_SCOPE_LINK to listOf("127.0.0.53", "192.168.1.1", "fe80::1"),
            ResolverScope.RESOLVER_SCOPE_PRIVATE to listOf("10.1.1.1", "172.31.0.1", "100.127.0.1", "fd00::1"),
            ResolverScope.RESOLVER_SCOPE_PUBLIC to listOf("100.128.0.1", "172.32.0.1", "252.0.0.1", "2001:db8::1"),
        ).flatMap { (scope, literals) -> literals.map { address(it) to scope } }
        for ((resolver, _) in kinds) scene.send(path.copy(server = InetSocketAddress(resolver, 53)), query("a.example"))
        assertEquals(kinds, scene.finish().map { it.address to it.resolverScope })
    }

    @Test
    fun `over TCP, queries are timed from their last byte and may be answered in any order`() =
        expect(overTcp.copy(domain = "b.example"), overTcp) {
            val connection = checkNotNull(connect(path))
            val queries = framed(query("a.example")) + framed(query("b.example", id = 2))
            connection.stream(fromApp = true, queries.copyOf(1))
            connection.stream(fromApp = true, queries.copyOfRange(1, queries.size), afterMs = 5)
            receive(path, answer("a.example"), afterMs = 0)
            connection.stream(false, framed(answer("b.example", id = 2)) + framed(answer("a.example")), afterMs = 12)
            connection.closed(now)
        }

    @Test
    fun `over TCP, closing ends the queries of that connection`() = expect(
        untimed.copy(outcome = Outcome.OUTCOME_ABORTED, waitUs = null, flags = overTcp.flags),
        untimed.copy(outcome = Outcome.OUTCOME_TIMEOUT, waitUs = null, flags = overTcp.flags),
    ) {
        val connections = List(2) { checkNotNull(connect(socket())) }
        connections.forEach { it.stream(fromApp = true, framed(query("a.example"))) }
        connections.forEach { it.closed(at(600)) }
    }

    @Test
    fun `over TCP, a query whose answer lies beyond the limit is dropped, not timed out`() {
        expect {
            val connection = checkNotNull(connect(path))
            connection.stream(fromApp = true, framed(query("a.example")))
            repeat(20) { connection.stream(fromApp = false, framed(ByteArray(60_000))) }
            assertEquals(0, connection.wantedBytes())
            connection.closed(at(2000))
        }
        assertEquals(1, scene.droppedCount.get())
    }
}
