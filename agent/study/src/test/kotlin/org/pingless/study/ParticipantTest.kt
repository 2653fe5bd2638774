package org.pingless.study

import com.squareup.wire.GrpcStatus
import mockwebserver3.MockResponse
import okio.Buffer
import okio.ByteString.Companion.encodeUtf8
import org.pingless.schema.GetStudyResponse
import org.pingless.schema.NetworkType
import org.pingless.schema.Session
import org.pingless.schema.UploadResponse
import org.pingless.store.CONNECT
import org.pingless.store.Entry
import org.pingless.store.OpenSession
import org.pingless.store.START_MS
import org.pingless.store.assertRefused
import java.net.InetAddress
import java.net.ServerSocket
import java.util.concurrent.CompletableFuture
import kotlin.concurrent.thread
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertNotEquals
import kotlin.test.assertNull
import kotlin.test.assertTrue

class ParticipantTest : StudyScene() {
    private fun coveredSeconds() = server.stored.flatMap { it.coverage }
        .flatMap { (it.start_s until it.start_s + it.duration_s) }.map { it - START_MS / 1000 }.sorted()

    @Test fun `enrolment carries the consent version, the invitation and only a hash of the code`() {
        val code = join().withdrawalCode
        assertTrue(Regex("([0-9A-HJKMNP-TV-Z]{5}-){3}[0-9A-HJKMNP-TV-Z]{5}").matches(code), code)
        val enrolment = server.enrolments.values.single()
        assertEquals(listOf("v1", "A+B", "linux"), enrolment.run { listOf(consent_version, invitation_code, platform) })
        assertEquals(code.replace("-", "").encodeUtf8().sha256(), enrolment.withdrawal_code_hash)
    }

    @Test fun `joining twice keeps the key, the code and what is waiting`() {
        val first = join()
        device.measure(1)
        assertEquals(first.withdrawalCode, join().withdrawalCode)
        participant.upload()
        assertEquals(1, server.enrolments.size)
        assertEquals(listOf(1), server.storedPorts)
    }

    @Test fun `a second study is refused before it is contacted`() {
        join()
        val other = JoinLink.parse("pingless://join?grpc=http://127.0.0.1:${server.port}/other&web=http://127.0.0.1:1")
        assertRefused(StudyReason.IN_ANOTHER_STUDY) { participant.fetchTerms(other) }
        assertRefused(StudyReason.IN_ANOTHER_STUDY) { participant.join(other, server.terms) }
    }

    @Test fun `a refused enrolment leaves nothing behind`() {
        server.refuseWith = GrpcStatus.FAILED_PRECONDITION
        assertRefused(StudyReason.CONSENT_CHANGED) { participant.join(server.link, server.terms) }
        assertNull(participant.membership)
        assertTrue(device.keys.pairs.isEmpty())
    }

    private fun loseEnrolmentAnswer() {
        server.loseAnswers = true
        assertRefused(StudyReason.NO_ANSWER) { participant.join(server.link, server.terms) }
        server.loseAnswers = false
        assertEquals(1, server.enrolments.size)
    }

    @Test fun `after a lost enrolment answer the device can leave`() {
        loseEnrolmentAnswer()
        assertRefused(StudyReason.JOIN_UNCONFIRMED) { participant.upload() }
        participant.leave()
        assertTrue(server.enrolments.isEmpty())
    }

    @Test fun `after a lost enrolment answer, and then a refusal, joining again uses the same key`() {
        loseEnrolmentAnswer()
        device.measure(1)
        server.refuseWith = GrpcStatus.RESOURCE_EXHAUSTED
        assertRefused(StudyReason.OVER_LIMIT) { participant.join(server.link, server.terms) }
        server.refuseWith = null
        assertTrue(join().isConfirmed)
        assertEquals(1, server.enrolments.size)
        assertEquals(0, participant.upload().sentRecords)
    }

    @Test fun `records from before consent stay, even if dated in the future`() {
        device.append(device.attempt(CONNECT.copy(port = 1, timeMs = START_MS + 86_400_000)))
        join()
        device.measure(2)
        participant.upload()
        assertEquals(listOf(2), server.storedPorts)
    }

    @Test fun `an attempt that began before consent stays, although stored after it`() {
        val queued = device.attempt(CONNECT.copy(port = 1))
        device.clock.uptimeMs += 1000
        join()
        device.clock.uptimeMs += 1000
        val slow = CONNECT.copy(port = 2, waitUs = 2_000_000)
        device.append(queued, device.attempt(slow))
        device.clock.bootTimeMs -= 3_600_000
        device.append(device.attempt(slow.copy(port = 3)))
        device.measure(4)
        participant.upload()
        assertEquals(listOf(4), server.storedPorts)
    }

    @Test fun `consent outlasts a reboot, and each boot has its own number`() {
        join()
        device.measure(1)
        device.clock.bootId = "second boot"
        device.clock.uptimeMs = 5_000
        device.measure(2)
        participant.upload()
        assertEquals(listOf(1, 2), server.storedPorts)
        val (first, second) = server.stored.single().clocks
        assertNotEquals(first.boot, second.boot)
        assertEquals(second.boot to 6L, server.sendings.single().run { boot to since_boot_s })
    }

    @Test fun `coverage begins at consent, and no second is reported twice`() {
        device.clock.uptimeMs = 105_000
        device.append(device.covered(100_000))
        device.clock.uptimeMs = 109_500
        join()
        device.clock.uptimeMs = 116_000
        device.append(device.covered(113_000, OpenSession(Session())))
        participant.upload()
        device.clock.uptimeMs = 120_000
        device.append(device.covered(105_000))
        participant.upload()
        assertEquals((10L until 20L).toList(), coveredSeconds())
    }

    @Test fun `sessions are numbered from consent, and keep their number across batches`() {
        repeat(3) { device.measure(listOf(9), OpenSession(Session())) }
        join()
        val wifi = OpenSession(Session(network = NetworkType.NETWORK_TYPE_WIFI, signal_dbm = -60))
        repeat(2) {
            device.measure(listOf(1), wifi)
            participant.upload()
        }
        assertEquals(List(2) { wifi.facts.copy(id = 1) }, server.stored.flatMap { it.sessions })
    }

    @Test fun `a long queue goes in order, in numbered batches, with progress`() {
        join()
        device.measure(1..12_000)
        val waiting = ArrayList<Long>()
        assertEquals(12_000, participant.upload { waiting.add(it.waitingRecords) }.sentRecords)
        assertEquals(listOf(12_000L, 7_000, 2_000, 0), waiting)
        assertEquals(listOf(1L, 2, 3), server.stored.map { it.number })
        assertEquals((1..12_000).toList(), server.storedPorts)
        assertEquals(0, participant.upload().sentRecords)
    }

    @Test fun `after a lost acknowledgement the same bytes are sent again`() {
        join()
        device.measure(1)
        server.loseAnswers = true
        assertRefused(StudyReason.NO_ANSWER) { participant.upload() }
        server.loseAnswers = false
        device.measure(2)
        participant.upload()
        assertEquals(server.sendings[0].batch, server.sendings[1].batch)
        assertEquals(listOf(1, 2), server.storedPorts)
    }

    @Test fun `each status has its reason, and loses nothing`() {
        join()
        device.measure(1)
        mapOf(
            GrpcStatus.UNAUTHENTICATED to StudyReason.SIGNATURE_REFUSED,
            GrpcStatus.INVALID_ARGUMENT to StudyReason.MESSAGE_REFUSED,
            GrpcStatus.RESOURCE_EXHAUSTED to StudyReason.OVER_LIMIT,
            GrpcStatus.NOT_FOUND to StudyReason.NOT_ENROLLED,
            GrpcStatus.PERMISSION_DENIED to StudyReason.WITHDRAWN,
            GrpcStatus.FAILED_PRECONDITION to StudyReason.CONSENT_CHANGED,
            GrpcStatus.UNAVAILABLE to StudyReason.UNAVAILABLE,
            GrpcStatus.INTERNAL to StudyReason.NO_ANSWER,
        ).forEach { (status, reason) ->
            server.refuseWith = status
            assertEquals("as the test wishes", assertRefused(reason) { participant.upload() }.detail)
        }
        server.refuseWith = null
        participant.upload()
        assertEquals(listOf(1), server.storedPorts)
    }

    @Test fun `an answer that is no acknowledgement loses nothing`() {
        join()
        device.measure(1)
        val grpc = MockResponse.Builder().addHeader("content-type", "application/grpc").build()
        listOf(
            MockResponse(body = "<html>Please log in</html>"),
            MockResponse(code = 502),
            MockResponse.Builder().code(307).addHeader("location", "/elsewhere").build(),
            grpc,
            grpc.newBuilder().addHeader("grpc-status", 0).build(),
            grpc.newBuilder().body(Buffer().writeByte(0).writeInt(2).writeShort(0xffff)).build(),
            grpc.newBuilder().body(Buffer().writeByte(1).writeInt(2).writeShort(0)).build(),
            server.ok(UploadResponse(highest_batch = 0)),
        ).forEach {
            server.answerWith = it
            assertRefused(StudyReason.NO_ANSWER) { participant.upload() }
        }
        server.answerWith = null
        participant.upload()
        assertEquals(listOf(1), server.storedPorts)
    }

    @Test fun `an oversized answer is refused`() {
        server.answerWith = server.ok(GetStudyResponse(consent_text = "x".repeat(2_000_000)))
        assertRefused(StudyReason.NO_ANSWER) { participant.fetchTerms(server.link) }
    }

    @Test fun `with the server down nothing is uploaded, deleted or forgotten`() {
        join()
        device.measure(1)
        server.stop()
        assertRefused(StudyReason.UNREACHABLE) { participant.upload() }
        assertRefused(StudyReason.UNREACHABLE) { participant.leave() }
        assertEquals(1, device.records().size)
        assertEquals(1, device.keys.pairs.size)
    }

    @Test fun `an https link never falls back to plain text`() {
        ServerSocket(0, 1, InetAddress.getByName("127.0.0.1")).use { plain ->
            val firstBytes = ArrayList<Int>()
            thread(isDaemon = true) {
                runCatching {
                    while (true) {
                        plain.accept().use {
                            synchronized(firstBytes) { firstBytes.add(it.getInputStream().read()) }
                            it.getOutputStream().write("HTTP/1.1 400 Bad Request\r\n\r\n".toByteArray())
                            it.getInputStream().readBytes()
                        }
                    }
                }
            }
            val url = "https://127.0.0.1:${plain.localPort}"
            val link = JoinLink.parse("pingless://join?grpc=$url&web=$url")
            assertFalse(link.isTrial)
            assertRefused(StudyReason.TLS_FAILED) { participant.fetchTerms(link) }
            assertEquals(setOf(22), synchronized(firstBytes) { firstBytes.toSet() })
        }
    }

    @Test fun `uploads and writers at the same time store each record once`() {
        join()
        val uploads = List(3) { number ->
            CompletableFuture.runAsync({
                val own = device.participant()
                repeat(10) {
                    val record = CONNECT.copy(port = number * 10 + it + 1, timeMs = START_MS + 1000, waitUs = null)
                    device.append(device.attempt(record, OpenSession(Session())))
                    own.upload()
                }
            }, { task -> thread { task.run() } })
        }
        uploads.forEach { it.get() }
        assertEquals((1..30).toList(), server.storedPorts.sorted())
    }

    private fun checkRestoredCopy(batchesSinceCopy: Int) {
        join()
        val copy = device.file.readBytes()
        repeat(batchesSinceCopy) {
            device.measure(it + 1)
            participant.upload()
        }
        device.file.writeBytes(copy)
        device.measure(99)
        server.refuseWith = GrpcStatus.RESOURCE_EXHAUSTED
        assertRefused(StudyReason.OVER_LIMIT) { participant.upload() }
        server.refuseWith = null
        repeat(2) { assertRefused(StudyReason.SERVER_AHEAD) { participant.upload() } }
        participant.upload(renumber = true)
        device.measure(100)
        participant.upload()
        assertEquals((1..batchesSinceCopy) + 99 + 100, server.storedPorts)
        assertEquals(1, server.stored.takeLast(3).count { it.sessions.single().id == 1L })
    }

    @Test fun `a restored store that is one batch behind is noticed`() = checkRestoredCopy(1)

    @Test fun `a restored store that is several batches behind is noticed`() = checkRestoredCopy(3)

    @Test fun `the study learns of losses since consent, once`() {
        val small = StudyDevice(folder.newFolder(), capacity = 10)
        small.measure(1..8)
        small.append(Entry.Lost(100, small.clock.uptimeMs))
        val member = small.participant().apply { join(server.link, server.terms) }
        small.append(Entry.Lost(5, small.clock.uptimeMs))
        small.measure(11..22)
        member.upload()
        small.measure(23)
        member.upload()
        assertEquals((11..23).toList(), server.storedPorts)
        assertEquals(listOf(5L, 0, 0), server.stored.map { it.dropped_records })
    }

    @Test fun `leaving erases both sides, and joining again is a new device`() {
        device.measure(1)
        val first = join()
        device.measure(2)
        participant.upload()
        val (firstKey, firstBoot) = server.enrolments.keys.single() to server.sendings.single().boot
        participant.leave()
        assertEquals(0, server.stored.size + device.records().size + device.keys.pairs.size)
        assertRefused(StudyReason.NOT_JOINED) { participant.upload() }

        assertNotEquals(first.withdrawalCode, join().withdrawalCode)
        device.measure(3)
        participant.upload()
        assertNotEquals(firstKey, server.enrolments.keys.single())
        assertNotEquals(firstBoot, server.sendings.last().boot)
        assertEquals(listOf(1L to listOf(3)), server.stored.map { it.number to it.columns!!.port })
    }

    @Test fun `what waited for a forgotten study never goes to the next`() {
        join()
        device.measure(1)
        server.refuseWith = GrpcStatus.UNAVAILABLE
        assertRefused(StudyReason.UNAVAILABLE) { participant.upload() }
        server.refuseWith = null
        device.measure(2)
        device.append(device.covered(100_000))
        participant.forget()
        join()
        participant.upload()
        assertEquals(emptyList(), server.stored)
        assertEquals(2, device.records().size)
    }
}
