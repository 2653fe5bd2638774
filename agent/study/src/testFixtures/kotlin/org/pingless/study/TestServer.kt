package org.pingless.study

import com.squareup.wire.GrpcStatus
import com.squareup.wire.Message
import mockwebserver3.Dispatcher
import mockwebserver3.MockResponse
import mockwebserver3.MockWebServer
import mockwebserver3.RecordedRequest
import mockwebserver3.SocketEffect
import okhttp3.Headers.Companion.headersOf
import okhttp3.Protocol
import okio.Buffer
import okio.ByteString
import okio.GzipSource
import okio.buffer
import org.junit.rules.ExternalResource
import org.pingless.schema.AttestRequest
import org.pingless.schema.AttestResponse
import org.pingless.schema.Attestation
import org.pingless.schema.Batch
import org.pingless.schema.EnrolRequest
import org.pingless.schema.EnrolResponse
import org.pingless.schema.Enrolment
import org.pingless.schema.GetPublishedResponse
import org.pingless.schema.IdentifyNetworkRequest
import org.pingless.schema.IdentifyNetworkResponse
import org.pingless.schema.LeaveRequest
import org.pingless.schema.LeaveResponse
import org.pingless.schema.Signed
import org.pingless.schema.Upload
import org.pingless.schema.UploadRequest
import org.pingless.schema.UploadResponse
import java.net.InetAddress
import java.security.KeyFactory
import java.security.Signature
import java.security.spec.X509EncodedKeySpec
import java.util.concurrent.CopyOnWriteArrayList
import javax.net.ssl.SSLSocketFactory

/** study.proto over real HTTP/2 on loopback, with faults that the real server cannot be made to have on cue. */
class TestServer(
    @Volatile var terms: Terms = Terms(name = "Test study", consent_text = "Text", consent_version = "v1"),
    tls: SSLSocketFactory? = null,
) : ExternalResource() {
    private class Refusal(val status: GrpcStatus, val trailer: Pair<String, Any>? = null) : Exception()

    private val http = MockWebServer().apply {
        if (tls == null) protocols = listOf(Protocol.H2_PRIOR_KNOWLEDGE) else useHttps(tls)
        dispatcher = object : Dispatcher() {
            override fun dispatch(request: RecordedRequest) = respond(request)
        }
        start(InetAddress.getByName("127.0.0.1"), 0)
    }
    val port = http.port
    private val scheme = if (tls == null) "http" else "https"
    val linkWithoutInvitation = "pingless://join?grpc=$scheme://127.0.0.1:$port&web=http://127.0.0.1:1"
    val link = JoinLink.parse("$linkWithoutInvitation&invite=A+B")

    val enrolments = LinkedHashMap<ByteString, Enrolment>()
    val sendings = ArrayList<Upload>()
    private val batches = HashMap<ByteString, MutableList<Batch>>()
    val stored: List<Batch> @Synchronized get() = batches.values.flatten()
    val acceptedVersion: String? @Synchronized get() = enrolments.values.lastOrNull()?.consent_version
    val storedPorts: List<Int> get() = stored.flatMap { it.columns!!.port }

    /** The method of each call, and how many came before it on its connection. */
    val calls = CopyOnWriteArrayList<Pair<String, Int>>()
    val methods get() = calls.map { it.first }

    @Volatile var onCall: () -> Unit = {}

    @Volatile var published = GetPublishedResponse()

    @Volatile var network = IdentifyNetworkResponse()

    val commitments = CopyOnWriteArrayList<ByteString>()

    /** It comes with each answer to an enrolment or an upload. */
    @Volatile var challenge = ByteString.EMPTY
    val attestations = CopyOnWriteArrayList<Attestation>()

    /** The next uploads are told to wait for so many milliseconds. */
    val pushBacks = ArrayDeque<Long>()

    @Volatile var rejectedPerBatch = 0

    @Volatile var refuseWith: GrpcStatus? = null

    @Volatile var loseAnswers = false

    @Volatile var answerWith: MockResponse? = null

    @Synchronized
    private fun respond(request: RecordedRequest): MockResponse {
        calls.add(request.url.pathSegments.last() to request.exchangeIndex)
        onCall()
        answerWith?.let { return it }
        val frame = Buffer().write(request.body!!)
        val compressed = frame.readByte().toInt() == 1
        frame.readInt()
        val body = if (compressed) GzipSource(frame).buffer().readByteString() else frame.readByteString()
        return try {
            refuseWith?.let { throw Refusal(it) }
            val answer = answer(request.url.pathSegments.last(), body)
            if (loseAnswers) MockResponse.Builder().onResponseStart(SocketEffect.CloseStream(2)).build() else ok(answer)
        } catch (refusal: Refusal) {
            grpc().addHeader("grpc-status", refusal.status.code).addHeader("grpc-message", "as the test wishes")
                .apply { refusal.trailer?.let { addHeader(it.first, it.second) } }.build()
        }
    }

    /** Returns what puts the database back as it is now. */
    fun backUp(): () -> Unit {
        val (devices, own) = enrolments.toMap() to batches.mapValues { it.value.toMutableList() }
        return {
            enrolments.apply { clear() }.putAll(devices)
            batches.apply { clear() }.putAll(own)
        }
    }

    fun stop() = http.close()

    override fun after() = stop()

    fun ok(answer: Message<*, *>): MockResponse = answer.encode().let {
        grpc().body(Buffer().writeByte(0).writeInt(it.size).write(it)).trailers(headersOf("grpc-status", "0")).build()
    }

    private fun grpc() = MockResponse.Builder().addHeader("content-type", "application/grpc")

    private fun answer(method: String, body: ByteString): Message<*, *> = when (method) {
        "GetStudy" -> terms

        "GetPublished" -> published.also { check(body.size == 0) }

        "IdentifyNetwork" -> network.also { commitments.add(IdentifyNetworkRequest.ADAPTER.decode(body).commitment) }

        "Attest" -> verified(AttestRequest.ADAPTER.decode(body).attestation!!, "pingless.v1.attest").let {
            attestations.add(Attestation.ADAPTER.decode(it.payload))
            AttestResponse()
        }

        "Enrol" -> verified(EnrolRequest.ADAPTER.decode(body).enrolment!!, "pingless.v1.enrol").let {
            val enrolment = Enrolment.ADAPTER.decode(it.payload).also(::checkTerms)
            val needsInvitation = terms.invitation_required && it.public_key !in enrolments
            if (needsInvitation && enrolment.invitation_code != link.invitationCode) {
                throw Refusal(GrpcStatus.INVALID_ARGUMENT, "pingless-refusal" to "invitation")
            }
            enrolments[it.public_key] = enrolment
            EnrolResponse(challenge)
        }

        "Leave" -> verified(LeaveRequest.ADAPTER.decode(body).departure!!, "pingless.v1.leave").let {
            enrolments.remove(it.public_key) ?: throw Refusal(GrpcStatus.NOT_FOUND)
            batches.remove(it.public_key)
            LeaveResponse()
        }

        else -> upload(verified(UploadRequest.ADAPTER.decode(body).upload!!, "pingless.v1.upload"))
    }

    private fun checkTerms(enrolment: Enrolment) {
        if (terms.ended) throw Refusal(GrpcStatus.OUT_OF_RANGE)
        if (enrolment.consent_version != terms.consent_version) throw Refusal(GrpcStatus.FAILED_PRECONDITION)
    }

    private fun upload(signed: Signed): UploadResponse {
        pushBacks.removeFirstOrNull()?.let {
            throw Refusal(GrpcStatus.RESOURCE_EXHAUSTED, "grpc-retry-pushback-ms" to it)
        }
        checkTerms(enrolments[signed.public_key] ?: throw Refusal(GrpcStatus.NOT_FOUND))
        val batch = Batch.ADAPTER.decode(Upload.ADAPTER.decode(signed.payload).also(sendings::add).batch)
        val own = batches.getOrPut(signed.public_key) { ArrayList() }
        val isNew = batch.number > (own.lastOrNull()?.number ?: 0)
        if (isNew) own.add(batch)
        val stored = if (isNew) batch.record_count - rejectedPerBatch else 0
        return UploadResponse(own.last().number, stored, rejected_records = rejectedPerBatch, challenge = challenge)
    }

    private fun verified(signed: Signed, purpose: String): Signed {
        val valid = signed.public_key.size == 91 && Signature.getInstance("SHA256withECDSA").run {
            initVerify(KeyFactory.getInstance("EC").generatePublic(X509EncodedKeySpec(signed.public_key.toByteArray())))
            update("$purpose\u0000".toByteArray() + signed.payload.toByteArray())
            verify(signed.signature.toByteArray())
        }
        return if (valid) signed else throw Refusal(GrpcStatus.UNAUTHENTICATED)
    }
}
