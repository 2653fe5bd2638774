package org.pingless.measure

import org.pingless.schema.Flag.FLAG_DNS_OVER_TLS
import org.pingless.schema.Flag.FLAG_INFERRED
import org.pingless.schema.Flag.FLAG_NAMED_RESOLVER
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.ResolverScope
import java.util.concurrent.TimeUnit
import kotlin.test.Test
import kotlin.test.assertEquals

private const val PADDED_QUERY = 130
private const val PADDED_ANSWER = 470
private const val TICKET = 233

class DnsOverTlsTest {
    private enum class Cipher(val version: Int, val suite: Int, val overhead: Int) {
        TLS_1_3(0x0304, 0x1301, 17),
        GCM(0x0303, 0xc02b, 24),
        CHACHA(0x0303, 0xcca9, 16),
    }

    /** A connection whose handshake is over. Sizes are those of a record's content. */
    private class Wire(val scene: Scene, val cipher: Cipher, name: String? = null) {
        val connection = checkNotNull(scene.connect(scene.socket(MAIL, RESOLVER, 853)))

        init {
            val hello = serverHello(cipher.version, cipherSuite = cipher.suite)
            pass(true, record(22, clientHello(name)), 0)
            if (cipher == Cipher.TLS_1_3) {
                pass(false, record(22, hello) + CHANGE_CIPHER + ENCRYPTED + ENCRYPTED, 20)
                pass(true, CHANGE_CIPHER + ENCRYPTED, 1)
            } else {
                pass(false, record(22, hello + message(14)), 20)
                pass(true, CHANGE_CIPHER + FINISHED, 1)
                pass(false, CHANGE_CIPHER + FINISHED, 20)
            }
        }

        fun ask(size: Int = PADDED_QUERY, afterMs: Long = 0) = pass(true, data(size), afterMs)

        fun answer(size: Int = PADDED_ANSWER, afterMs: Long = 0) = pass(false, data(size), afterMs)

        fun data(size: Int) = record(23, ByteArray(size + cipher.overhead))

        fun pass(fromApp: Boolean, bytes: ByteArray, afterMs: Long) =
            with(scene) { connection.stream(fromApp, bytes, afterMs) }
    }

    private fun records(cipher: Cipher = Cipher.TLS_1_3, name: String? = null, script: Wire.() -> Unit) =
        recordsOf { Wire(this, cipher, name).apply(script).connection.closed(at(2000)) }

    private fun times(cipher: Cipher = Cipher.TLS_1_3, script: Wire.() -> Unit) =
        records(cipher, script = script).filter { it.kind == Kind.KIND_DNS }.map { it.rttUs?.div(1000)?.toInt() }

    @Test fun `a query is timed and marked, and so is the handshake with its resolver`() {
        for (cipher in Cipher.entries) {
            val (handshake, query) = records(cipher) {
                ask()
                answer(afterMs = 30)
                ask(2, 500)
            }
            assertEquals(Kind.KIND_TCP to setOf(FLAG_DNS_OVER_TLS), handshake.kind to handshake.flags)
            assertEquals(setOf(FLAG_DNS_OVER_TLS, FLAG_INFERRED), query.flags)
            assertEquals(listOf(MAIL.app, null, 30_000L), with(query) { listOf(app, domain, rttUs) })
            for (each in listOf(handshake, query)) assertEquals(ResolverScope.RESOLVER_SCOPE_PUBLIC, each.resolverScope)
        }
    }

    @Test fun `a resolver that was asked for by name is marked`() {
        val records = records(name = "mine.example") {
            ask()
            answer()
        }
        assertEquals(listOf(true, true), records.map { FLAG_NAMED_RESOLVER in it.flags })
    }

    @Test fun `tickets are no answers, however many come and whenever`() = forSeeds(200) { random ->
        val (query, answer) = listOf(PADDED_QUERY to PADDED_ANSWER, PADDED_QUERY to 60, 40 to 60).random(random)
        val (tickets, queries) = random.nextInt(5) to random.nextInt(1, 4)
        val areTicketsFirst = random.nextBoolean()
        val pauseMs = listOf(1L, 900, 6000, 20_000).random(random)
        val times = times {
            if (areTicketsFirst) repeat(tickets) { answer(TICKET) }
            repeat(4) { round ->
                repeat(queries) { ask(query, if (it == 0) pauseMs else 0) }
                scene.at(20)
                if (round == 0 && !areTicketsFirst) repeat(tickets) { answer(TICKET) }
                repeat(queries) { answer(answer + if (answer == PADDED_ANSWER) 0 else it, if (it == 0) 15 else 0) }
            }
        }
        assertEquals(List(4 * queries) { 35 }, times)
    }

    @Test fun `pipelined queries keep their order`() {
        val times = times {
            repeat(2) { ask(afterMs = 5) }
            answer(afterMs = 20)
            ask(afterMs = 1)
            answer(afterMs = 9)
            answer(2 * 468 + 2, 50)
        }
        assertEquals(listOf(25, 30, 59), times)
    }

    @Test fun `one record may hold several queries or answers`() {
        for (cipher in Cipher.entries) {
            for ((query, answer) in listOf(PADDED_QUERY to PADDED_ANSWER, 40 to 60)) {
                val times = times(cipher) {
                    if (cipher == Cipher.TLS_1_3) repeat(2) { answer(TICKET) }
                    repeat(2) {
                        if (query == PADDED_QUERY) ask(6 * query, 300) else repeat(6) { ask(query) }
                        answer(answer, 20)
                        answer(5 * answer, 10)
                    }
                }
                assertEquals(List(2) { listOf(20) + List(5) { 30 } }.flatten(), times, "$cipher $query")
            }
        }
    }

    @Test fun `a lost query does not shift the later ones`() {
        for ((query, answer) in listOf(PADDED_QUERY to PADDED_ANSWER, 40 to 60)) {
            val times = times(Cipher.GCM) {
                ask(query)
                repeat(4) {
                    ask(query, 3000)
                    answer(answer, 20)
                }
            }
            assertEquals(List(3) { 20 }, times)
        }
    }

    @Test fun `a query after which the server says nothing is a timeout`() {
        val record = records {
            ask(afterMs = 1)
            repeat(2) { answer(TICKET) }
        }.last()
        assertEquals(Outcome.OUTCOME_TIMEOUT to null, record.outcome to record.rttUs)
    }

    @Test fun `a record's time runs from the query's first byte to the answer's last`() {
        val times = times(Cipher.GCM) {
            data(PADDED_QUERY).asList().chunked(100).forEach { pass(true, it.toByteArray(), 1) }
            data(PADDED_ANSWER).asList().chunked(200).forEach { pass(false, it.toByteArray(), 10) }
        }
        assertEquals(listOf(31), times)
    }

    @Test fun `records are written while the connection is open`() = with(Scene()) {
        now = System.nanoTime() - 6000 * MS
        Wire(this, Cipher.TLS_1_3).apply { ask() }.answer(afterMs = 20)
        val kinds = List(2) { records.poll(1, TimeUnit.MINUTES)?.kind }
        assertEquals(listOf(Kind.KIND_TCP, Kind.KIND_DNS) to emptyList(), kinds to finish())
    }

    @Test fun `a tunnel on the same port is not taken for DNS`() {
        val times = times {
            ask(16_000)
            repeat(3) {
                ask()
                answer()
            }
        }
        assertEquals(emptyList(), times)
    }

    @Test fun `a long connection is read up to the limit, and its last query is no timeout`() {
        val records = records {
            repeat(2000) {
                ask(afterMs = 1)
                answer(afterMs = 20)
            }
            assertEquals(0, connection.wantedBytes())
        }
        assertEquals(setOf(20_000L), records.filter { it.kind == Kind.KIND_DNS }.map { it.rttUs }.toSet())
    }

    @Test fun `any records pair each query at most once, and with a later answer`() = forSeeds(500) { random ->
        DnsOverTlsFuzzer.fuzzerTestOneInput(random.nextBytes(if (random.nextInt(20) == 0) 6000 else 60))
    }
}
