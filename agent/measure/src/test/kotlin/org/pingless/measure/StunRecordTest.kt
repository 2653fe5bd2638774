package org.pingless.measure

import org.pingless.relay.api.PathResult
import org.pingless.schema.Flag.FLAG_AMBIGUOUS
import org.pingless.schema.Flag.FLAG_RETRANSMITTED
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.Timing
import java.nio.ByteBuffer
import java.nio.ByteOrder
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertTrue

class StunRecordTest {
    private val software = attribute(0x8022, "phone".toByteArray()) + attribute(0x8028, ByteArray(4))
    private val request = stun(BINDING, 1, software)
    private val answer = stun(BINDING or SUCCESS, 1, attribute(0x0020, ByteArray(8)))
    private val check = stun(BINDING, 1, software + attribute(0x0006, "a:b".toByteArray()))

    private val Measurement.times get() = listOf(rttUs, waitUs).map { it?.div(1000) }

    private fun Scene.server(port: Int = 3478) = socket(MAIL, SERVER, port)

    private fun exchange(sent: ByteArray, received: ByteArray, port: Int = 3478, before: Scene.() -> Unit = {}) =
        recordsOf {
            before()
            val path = server(port)
            send(path, sent)
            receive(path, received, 20)
        }.filter { it.kind == Kind.KIND_STUN }

    @Test fun `a request to a server has a round trip, an owner and the name that was looked up`() {
        val record = exchange(request, answer, port = 443) { resolve(MAIL, "stun.example") }.single()
        assertEquals(
            listOf(MAIL.app, "stun.example", Outcome.OUTCOME_OK, Timing.TIMING_KERNEL_RECEIVE, listOf(20L, 20L)),
            with(record) { listOf(app, domain, outcome, timing, times) },
        )
    }

    @Test fun `what may have gone to a peer has no record`() {
        assertEquals(listOf(1, 1, 0), listOf(3478, 19302, 50_000).map { exchange(request, answer, it).size })
        assertEquals(emptyList(), exchange(check, answer) { resolve(MAIL, "stun.example") })
        assertEquals(emptyList(), exchange(answer, request))
        assertEquals(emptyList(), recordsOf { connect(MAIL)?.stream(true, framed(check)) })
    }

    @Test fun `a TURN server's challenge is an answer, and its other errors are refusals`() {
        val outcomes = listOf(300, 401, 438, 403, 486).map { code ->
            val allocate = stun(ALLOCATE, 1, attribute(0x0006, ByteArray(9)))
            exchange(allocate, stun(ALLOCATE or ERROR, 1, software + errorCode(code)), 50_000).single().outcome
        }
        assertEquals(List(3) { Outcome.OUTCOME_OK } + List(2) { Outcome.OUTCOME_REFUSED }, outcomes)
    }

    @Test fun `a repeated request has a round trip only if each sending was answered`() {
        fun repeated(answers: Int) = recordsOf {
            val path = server()
            repeat(2) { send(path, request, 250) }
            repeat(answers) { receive(path, answer, 50) }
        }.single().let { it.times to it.flags }
        assertEquals(listOf(null, 250L) to setOf(FLAG_RETRANSMITTED), repeated(0))
        assertEquals(listOf(null, 300L) to setOf(FLAG_RETRANSMITTED, FLAG_AMBIGUOUS), repeated(1))
        assertEquals(listOf(300L, 300L) to setOf(FLAG_RETRANSMITTED), repeated(2))
    }

    @Test fun `silence is a timeout, and a closed port a refusal`() {
        val records = recordsOf {
            now = System.nanoTime() - 2000 * MS
            val (silent, closed) = listOf(server(), server())
            listOf(silent, closed).forEach { send(it, request) }
            receive(silent, stun(BINDING or SUCCESS, 2))
            recorder.datagramFailed(closed, request, PathResult.REFUSED, at(19))
        }
        assertEquals(
            listOf(Outcome.OUTCOME_REFUSED to 20_000L, Outcome.OUTCOME_TIMEOUT to null),
            records.map { it.outcome to it.rttUs },
        )
    }

    @Test fun `keep-alives do not tell how long a call lasted`() {
        val records = recordsOf {
            val path = server()
            repeat(100) {
                send(path, stun(BINDING, it), 10_000)
                receive(path, stun(BINDING or SUCCESS, it), 20)
            }
        }
        assertEquals(1, records.size)
    }

    @Test fun `a call's media, checks and permissions are not copied`() {
        recordsOf {
            fun wants(bytes: ByteArray): Boolean {
                val memory = ByteBuffer.wrap(ByteArray(3) + bytes).order(ByteOrder.LITTLE_ENDIAN)
                return recorder.wantsDatagram(true, 1, 3478, memory, 3, bytes.size)
            }
            assertTrue(wants(request) && wants(stun(ALLOCATE)))
            for (bytes in listOf(check, stun(0x0016), stun(0x0011), stun(0x0008), request + octets(0), ByteArray(99))) {
                assertFalse(wants(bytes))
            }
        }
    }

    @Test fun `damaged messages never make a second record`() = forSeeds(500) { random ->
        val script = List(6) { it % 2 }.fold(ByteArray(0)) { all, fromApp ->
            val bytes = listOf(request, answer, software, errorCode(401)).random(random).copyOf()
            repeat(random.nextInt(3)) { bytes[random.nextInt(bytes.size)] = random.nextInt(256).toByte() }
            val kept = bytes.copyOf(bytes.size - random.nextInt(2))
            all + words(kept.size * 2 + 1 - fromApp) + kept
        }
        StunFuzzer.fuzzerTestOneInput(script)
    }
}
