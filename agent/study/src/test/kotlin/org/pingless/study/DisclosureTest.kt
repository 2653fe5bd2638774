package org.pingless.study

import com.squareup.wire.GrpcStatus
import okio.ByteString.Companion.decodeHex
import org.pingless.schema.App
import org.pingless.schema.Flag
import org.pingless.schema.IdentifyNetworkResponse
import org.pingless.schema.Isp
import org.pingless.schema.Kind
import org.pingless.schema.OwnerKind
import org.pingless.schema.Resumption
import org.pingless.schema.Session
import org.pingless.schema.TlsVersion
import org.pingless.store.CONNECT
import org.pingless.store.OpenSession
import org.pingless.store.assertRefused
import org.pingless.store.ip
import org.pingless.store.simulateUse
import java.net.InetAddress
import java.net.Socket
import javax.net.SocketFactory
import kotlin.test.Test
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertNull

/** What the volunteer is shown of uploads, what can be taken back, and how networks are named. */
class DisclosureTest : StudyScene() {
    private val carrier = Isp(64500, "Carrier", "DE")

    @Test fun `the preview is what the server then gets, and changes nothing`() {
        join()
        assertNull(participant.nextUpload())
        device.clock.uptimeMs += 1000
        val full = CONNECT.copy(
            kind = Kind.KIND_QUIC,
            address = ip("2001:db8::1"),
            flags = setOf(Flag.FLAG_QUIC_RETRY, Flag.FLAG_SLEPT),
            tlsVersion = TlsVersion.TLS_VERSION_1_3,
            resumption = Resumption.RESUMPTION_RESUMED,
            alpn = "h3",
            tlsFirstByteUs = 5,
            tlsHandshakeUs = 6,
            quicVersion = 0xff00001d.toInt(),
        )
        val browsed = CONNECT.copy(app = App("firefox", "", OwnerKind.OWNER_KIND_BROWSER))
        val records = listOf(full, browsed, CONNECT.copy(kind = Kind.KIND_DNS, dnsType = 28))
        device.append(*(records + CONNECT.copy(domain = "printer.lan")).map { device.attempt(it) }.toTypedArray())
        val before = device.file.readBytes()
        val next = checkNotNull(participant.nextUpload())
        assertContentEquals(before, device.file.readBytes())
        assertEquals(records.map { it.disclosed() }, next.records)
        participant.upload()
        val sent = server.stored.single()
        assertEquals(next.records.toSet() to next.sessions, sent.records().toSet() to sent.sessions)
        assertEquals(listOf(SentBatch(1, device.clock.wallMs(), 3, 0, next.bytes)), participant.history())
        assertEquals(3, membership.uploadedRecords)
        participant.leave()
        assertEquals(emptyList(), participant.history())
    }

    @Test fun `a batch travels with like records together, and each keeps its time and session`() {
        join()
        device.simulateUse(device.openStore(), count = 400, spanMs = 5 * 3_600_000, apps = 10, domains = 3)
        val next = checkNotNull(participant.nextUpload())
        participant.upload()
        val sent = NextUpload(server.stored.single(), 0)
        fun NextUpload.rows() =
            records.mapIndexed { row, record -> record to sessionOf(row) }.sortedBy { it.first.timeMs }
        assertEquals(next.rows(), sent.rows())
        assertEquals(next.records.map { it.kind }.sorted(), sent.records.map { it.kind })
    }

    @Test fun `a lost acknowledgement does not hide rejected records`() {
        join()
        device.measure(1, 2, 3)
        server.rejectedPerBatch = 2
        server.loseAnswers = true
        assertRefused(StudyReason.NO_ANSWER) { participant.upload() }
        server.loseAnswers = false
        assertEquals(UploadProgress(3, 2), participant.upload())
        assertEquals(2, participant.history().single().rejectedRecords)
    }

    @Test fun `a batch whose every record is rejected is not taken for another copy's`() {
        join()
        device.measure(1, 2)
        server.rejectedPerBatch = 2
        assertEquals(UploadProgress(2, 2), participant.upload())
    }

    @Test fun `a call that the server lacks is a failure, and is made again later`() {
        join()
        server.refuseWith = GrpcStatus.UNIMPLEMENTED
        assertRefused(StudyReason.NO_ANSWER) { participant.identifyNetwork("wifi") }
        assertRefused(StudyReason.NO_ANSWER) { participant.published() }
        server.refuseWith = null
        server.network = IdentifyNetworkResponse(carrier)
        assertEquals(carrier, participant.identifyNetwork("wifi")?.isp)
    }

    @Test fun `erased records are never sent, numbered or not, and later ones are`() {
        join()
        device.measure(1)
        server.pushBacks.add(3_600_000)
        assertRefused(StudyReason.OVER_LIMIT) { participant.upload() }
        device.measure(2)
        device.append(device.covered(100_000))
        device.openStore().erase()
        assertEquals(null to emptyList(), participant.nextUpload() to device.records())
        device.measure(3)
        participant.upload()
        assertEquals(listOf(3), server.storedPorts)
    }

    @Test fun `each session has the name of its own network, whether that came before or after it`() {
        assertEquals(emptyList(), callsOf { assertNull(participant.identifyNetwork("cellular")) })
        join()
        device.measure(listOf(1), OpenSession(Session(signal_dbm = -90), "cellular"))
        server.network = IdentifyNetworkResponse(carrier, "Credit")
        assertEquals(NetworkName(carrier, "Credit"), participant.identifyNetwork("cellular"))
        device.measure(listOf(2), OpenSession(Session(signal_dbm = -100), "cellular"))
        server.network = IdentifyNetworkResponse(Isp(64501, "Cable", "DE"))
        assertEquals(emptyList(), callsOf { participant.identifyNetwork("cellular") })
        assertEquals(NetworkName(carrier, "Credit"), participant.identifyNetwork("cellular"))
        participant.identifyNetwork("wifi")
        device.measure(listOf(3), OpenSession(Session(), "wifi"))
        device.clock.bootId = "second boot"
        device.measure(listOf(4), OpenSession(Session(), "wifi"))
        participant.upload()
        assertEquals(listOf("Carrier", "Carrier", "Cable", null), server.stored.single().sessions.map { it.isp?.name })
    }

    @Test fun `the network call has a connection of its own, from the host's sockets and resolver`() {
        val link = JoinLink.parse("pingless://join?grpc=http://localhost:${server.port}&web=http://localhost:1")
        participant.join(link, server.terms)
        server.network = IdentifyNetworkResponse(carrier)
        val used = ArrayList<String>()
        val sockets = object : SocketFactory() {
            override fun createSocket() = Socket().also { used.add("socket") }

            override fun createSocket(host: String, port: Int) = error("connected")

            override fun createSocket(host: InetAddress, port: Int) = error("connected")

            override fun createSocket(host: String, port: Int, local: InetAddress, from: Int) = error("connected")

            override fun createSocket(host: InetAddress, port: Int, local: InetAddress, from: Int) = error("connected")
        }
        val route = Route(sockets, { host -> listOf(ip("127.0.0.1")).also { used.add(host) } })
        listOf("one", "two").forEach { participant.identifyNetwork(it, route) }
        assertEquals(listOf("localhost", "socket", "localhost", "socket"), used)
        assertEquals(List(2) { "IdentifyNetwork" to 0 }, server.calls.takeLast(2))
    }

    @Test fun `a server that knows no name is asked once, and a wordy one cannot swell the batches`() {
        join()
        val calls = callsOf { repeat(2) { assertEquals(NetworkName(null, ""), participant.identifyNetwork("one")) } }
        assertEquals(listOf("IdentifyNetwork"), calls)
        server.network = IdentifyNetworkResponse(Isp(1, "x".repeat(100_000)))
        assertEquals(255, participant.identifyNetwork("two")?.isp?.name?.length)
    }

    @Test fun `fields from a newer server are passed over`() {
        val unknownField = "f80701".decodeHex()
        server.terms = server.terms.copy(unknownFields = unknownField)
        server.network =
            IdentifyNetworkResponse(carrier.copy(unknownFields = unknownField), unknownFields = unknownField)
        assertEquals("Test study", join().terms.name)
        assertEquals(carrier, participant.identifyNetwork("wifi")?.isp)
    }
}
