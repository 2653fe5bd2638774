package org.pingless.measure

import org.pingless.relay.api.FlowCounts
import org.pingless.relay.api.FlowPath
import org.pingless.relay.api.PathResult
import org.pingless.relay.api.Speed
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.Resumption
import java.nio.ByteBuffer
import java.util.concurrent.TimeUnit
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertFalse

class QuicRecordTest {
    private val hello = crypto(clientHello(extensions = alpn("h3")))
    private val accepts = ack(0) + crypto(serverHello())

    /** Passes on only what the recorder asks for, as the relay does. */
    private class Wire(val scene: Scene, val path: FlowPath = scene.socket(MAIL, SERVER, 443)) {
        fun wants(fromApp: Boolean, bytes: ByteArray) =
            scene.recorder.wantsDatagram(fromApp, path.hashCode(), 443, ByteBuffer.wrap(bytes), 0, bytes.size)

        fun client(bytes: ByteArray, afterMs: Long = 1) {
            if (wants(true, bytes)) scene.send(path, bytes, afterMs)
        }

        fun server(bytes: ByteArray, afterMs: Long = 20) {
            if (wants(false, bytes)) scene.receive(path, bytes, afterMs)
        }

        fun complete(keyId: ByteArray = FIRST_ID, version: Int = 1) {
            val acknowledges = clientInitial(ack(0), 9, keyId, to = SERVER_ID, version = version)
            client(acknowledges + handshakePacket(SERVER_ID, CLIENT_ID, version))
            client(handshakePacket(SERVER_ID, CLIENT_ID, version), 2)
            client(oneRttPacket(), 300)
        }
    }

    private fun records(script: Wire.() -> Unit) = recordsOf { Wire(this).script() }

    /** For attempts that began this long before the recorder closes. */
    private fun Wire.backdate(ms: Long) {
        scene.now = System.nanoTime() - ms * MS
    }

    private val Measurement.times get() = listOf(rttUs, waitUs, tlsHandshakeUs).map { it?.div(1000) }

    @Test fun `a large download after the handshake is a transfer with the connection's name`() {
        val (attempt, transfer) = records {
            client(clientInitial(hello))
            val flow = checkNotNull(scene.recorder.exchanging(path, scene.now))
            server(serverInitial(accepts) + handshakePacket(CLIENT_ID, SERVER_ID, 1))
            complete()
            flow.carried(FlowCounts(flow, 9_000, 2_000_000, null, Speed(3_000), scene.now, isOver = true))
        }
        assertEquals(Kind.KIND_TRANSFER to 2_500, transfer.kind to transfer.goodputKbps)
        assertEquals(checkNotNull(attempt.domain) to null, transfer.domain to transfer.rttUs)
    }

    @Test fun `both versions give a name, a round trip and a handshake time`() {
        for (version in listOf(1, QUIC_V2)) {
            val record = records {
                client(clientInitial(hello, version = version))
                server(serverInitial(accepts, version = version) + handshakePacket(CLIENT_ID, SERVER_ID, version))
                complete(version = version)
            }.single()
            assertEquals(listOf(20L, 20L, 23L), record.times)
            assertEquals(
                listOf(MAIL.app, "mail.example.com", Outcome.OUTCOME_OK, version, Resumption.RESUMPTION_FULL, "h3"),
                with(record) { listOf(app, domain, outcome, quicVersion, resumption, alpn) },
            )
            assertEquals(emptySet(), record.flags)
        }
    }

    @Test fun `a hello may come in any order, over any number of packets`() = forSeeds(50) { random ->
        val size = random.nextInt(20, 900)
        val frames = clientHello().asList().chunked(size).mapIndexed { i, part -> crypto(part.toByteArray(), i * size) }
        val record = records {
            frames.shuffled(random).chunked(random.nextInt(1, 4)).forEachIndexed { number, some ->
                client(clientInitial(some.fold(PING, ByteArray::plus), number))
            }
        }.single()
        assertEquals("mail.example.com" to emptySet(), record.domain to record.flags)
    }

    @Test fun `resumption is the server's choice`() {
        val record = records {
            client(clientInitial(crypto(clientHello(extensions = PRE_SHARED_KEY + EARLY_DATA))))
            server(serverInitial(crypto(serverHello(extensions = PRE_SHARED_KEY))))
        }.single()
        assertEquals(Resumption.RESUMPTION_RESUMED, record.resumption)
        assertEquals(setOf(Flag.FLAG_EARLY_DATA_OFFERED), record.flags)
    }

    @Test fun `a Retry is the first answer, and changes the keys`() {
        val given = ByteArray(12) { 7 }
        val record = records {
            client(clientInitial(hello))
            server(longHeader(3, CLIENT_ID, given) + ByteArray(40))
            client(clientInitial(hello, 1), 0)
            client(clientInitial(hello, 2, given))
            server(serverInitial(accepts, given))
            complete(given)
        }.single()
        assertEquals(listOf(20L, 41L, 44L) to setOf(Flag.FLAG_QUIC_RETRY), record.times to record.flags)
    }

    @Test fun `version negotiation stays within one attempt`() {
        for (first in listOf(clientInitial(hello), (longHeader(0, FIRST_ID, CLIENT_ID, 0x1a2a3a4a)).copyOf(1200))) {
            val record = records {
                client(first)
                server(longHeader(0, CLIENT_ID, FIRST_ID, 0) + words(QUIC_V2 shr 16, QUIC_V2))
                client(clientInitial(hello, version = QUIC_V2))
                server(serverInitial(accepts, version = QUIC_V2))
                complete(version = QUIC_V2)
            }.single()
            assertEquals(listOf(20L, 41L, 44L) to QUIC_V2, record.times to record.quicVersion)
            assertEquals(setOf(Flag.FLAG_QUIC_VERSION_NEGOTIATION), record.flags)
        }
    }

    @Test fun `a server may answer in a compatible version`() {
        val record = records {
            client(clientInitial(hello))
            server(serverInitial(accepts, version = QUIC_V2))
            complete(version = QUIC_V2)
        }.single()
        assertEquals(listOf(20L, 20L, 23L) to QUIC_V2, record.times to record.quicVersion)
    }

    @Test fun `a repeated Initial is timed from the packet that the server acknowledges`() {
        fun answeredWith(answer: ByteArray) = records {
            client(clientInitial(hello))
            client(clientInitial(hello, 1), 200)
            server(answer)
        }.single().let { it.times to it.flags }
        val again = setOf(Flag.FLAG_RETRANSMITTED)
        assertEquals(listOf(20L, 220L, null) to again, answeredWith(serverInitial(ack(1))))
        assertEquals(listOf(220L, 220L, null) to again, answeredWith(serverInitial(ack(0))))
        assertEquals(
            listOf(null, 220L, null) to again + Flag.FLAG_AMBIGUOUS,
            answeredWith(handshakePacket(CLIENT_ID, SERVER_ID)),
        )
    }

    @Test fun `silence is a timeout, unless the app left within a second`() {
        fun outcome(closesAfterMs: Long) = records {
            client(clientInitial(hello))
            client(clientInitial(CLOSE, 1), closesAfterMs)
        }.single().outcome
        assertEquals(listOf(Outcome.OUTCOME_ABORTED, Outcome.OUTCOME_TIMEOUT), listOf(300L, 4000L).map(::outcome))
        val unanswered = records {
            backdate(11_000)
            client(clientInitial(hello))
        }.single()
        assertEquals(Outcome.OUTCOME_TIMEOUT to listOf(null, null, null), unanswered.outcome to unanswered.times)
    }

    @Test fun `a repeat that comes after the timeout was recorded is no new attempt`() {
        val later = records {
            backdate(13_000)
            client(clientInitial(hello))
            assertEquals(Outcome.OUTCOME_TIMEOUT, scene.records.poll(1, TimeUnit.MINUTES)?.outcome)
            client(clientInitial(hello, 1), 13_000)
        }
        assertEquals(emptyList(), later)
    }

    @Test fun `a close, a closed port and no common version are timed refusals`() {
        val refusals = listOf<Wire.() -> Unit>(
            { server(serverInitial(CLOSE)) },
            { scene.recorder.datagramFailed(path, ByteArray(0), PathResult.REFUSED, scene.at(20)) },
            { server(longHeader(0, CLIENT_ID, FIRST_ID, 0) + words(9, 9)) },
        )
        for (refuse in refusals) {
            val record = records {
                client(clientInitial(hello))
                refuse()
            }.single()
            assertEquals(Outcome.OUTCOME_REFUSED to listOf(20L, 20L, null), record.outcome to record.times)
        }
    }

    @Test fun `attempts on one socket are told apart, and a late copy is not one`() {
        val otherId = ByteArray(8) { 5 }
        val records = records {
            client(clientInitial(hello))
            client(clientInitial(crypto(clientHello("other.example")), keyId = otherId))
            server(serverInitial(CLOSE, otherId))
            server(serverInitial(accepts))
            client(clientInitial(hello, 1, otherId))
        }
        assertEquals(listOf("other.example", "mail.example.com"), records.map { it.domain })
        assertEquals(listOf(20_000L, 41_000L), records.map { it.rttUs })
    }

    @Test fun `other UDP is not QUIC, however much it looks like it`() = forSeeds(20) { random ->
        val forged = clientInitial(hello).also { it[random.nextInt(30, 1200)]++ }
        val lookalikes = listOf(forged, longHeader(0, FIRST_ID, CLIENT_ID, 0x0a0a0a0a), random.nextBytes(9))
        assertEquals(emptyList(), records { lookalikes.forEach { client(it + random.nextBytes(1200)) } })
    }

    @Test fun `the bulk of a connection is not copied`() {
        records {
            client(clientInitial(hello))
            repeat(10) { wants(true, oneRttPacket()) }
            assertFalse(wants(true, oneRttPacket()) || wants(false, oneRttPacket()))
        }
    }

    @Test fun `damaged frames never make a second record`() = forSeeds(300) { random ->
        val script = List(6) { it % 2 }.fold(ByteArray(0)) { all, fromApp ->
            val bytes = listOf(hello, accepts, CLOSE, longHeader(3, CLIENT_ID, FIRST_ID)).random(random).copyOf()
            repeat(random.nextInt(3)) { bytes[random.nextInt(minOf(bytes.size, 60))] = random.nextInt(256).toByte() }
            all + words(bytes.size * 2 + 1 - fromApp) + bytes
        }
        QuicFuzzer.fuzzerTestOneInput(script)
    }
}
