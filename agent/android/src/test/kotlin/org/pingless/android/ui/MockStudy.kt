package org.pingless.android.ui

import com.squareup.wire.GrpcStatus
import com.squareup.wire.Message
import mockwebserver3.Dispatcher
import mockwebserver3.MockResponse
import mockwebserver3.MockWebServer
import mockwebserver3.RecordedRequest
import okhttp3.Headers.Companion.headersOf
import okhttp3.Protocol
import okio.Buffer
import okio.GzipSource
import okio.buffer
import org.junit.rules.ExternalResource
import org.pingless.schema.Batch
import org.pingless.schema.EnrolRequest
import org.pingless.schema.EnrolResponse
import org.pingless.schema.Enrolment
import org.pingless.schema.GetPublishedResponse
import org.pingless.schema.GetStudyResponse
import org.pingless.schema.IdentifyNetworkResponse
import org.pingless.schema.LeaveResponse
import org.pingless.schema.Upload
import org.pingless.schema.UploadRequest
import org.pingless.schema.UploadResponse
import java.net.InetAddress
import java.util.concurrent.CopyOnWriteArrayList

/** A study on loopback that notes what it is asked. */
internal class MockStudy : ExternalResource() {
    private val http = MockWebServer()
    val calls = CopyOnWriteArrayList<String>()
    val batches = CopyOnWriteArrayList<Batch>()
    val link get() = "pingless://join?grpc=http://127.0.0.1:${http.port}&web=https://study.example"

    @Volatile var published = GetPublishedResponse()

    @Volatile var terms = GetStudyResponse(
        name = "Synthetic latency study",
        institution = "Example Institute",
        contact = "team@study.example",
        consent_text = "We measure how long apps wait for the network.\n\nYou can leave at any time.",
        consent_version = "1",
        retention_days = 180,
    )

    @Volatile var acceptedVersion: String? = null

    @Volatile var refusal: GrpcStatus? = null

    override fun before() {
        http.protocols = listOf(Protocol.H2_PRIOR_KNOWLEDGE)
        http.dispatcher = object : Dispatcher() {
            override fun dispatch(request: RecordedRequest) = respond(request)
        }
        http.start(InetAddress.getByName("127.0.0.1"), 0)
    }

    public override fun after() = http.close()

    private fun respond(request: RecordedRequest): MockResponse {
        val call = request.url.pathSegments.last().also(calls::add)
        val frame = Buffer().write(checkNotNull(request.body))
        val isCompressed = frame.readByte().toInt() == 1
        frame.skip(4)
        val body = if (isCompressed) GzipSource(frame).buffer().readByteArray() else frame.readByteArray()
        val response = MockResponse.Builder().addHeader("content-type", "application/grpc")
        val answer = (if (refusal == null) answer(call, body) else null)?.encode()
            ?: return response.addHeader("grpc-status", (refusal ?: GrpcStatus.FAILED_PRECONDITION).code).build()
        return response.body(Buffer().writeByte(0).writeInt(answer.size).write(answer))
            .trailers(headersOf("grpc-status", "0")).build()
    }

    /** Null if the call needs consent to other terms. */
    private fun answer(call: String, body: ByteArray): Message<*, *>? = when (call) {
        "GetStudy" -> terms

        "Enrol" -> Enrolment.ADAPTER.decode(EnrolRequest.ADAPTER.decode(body).enrolment!!.payload).consent_version
            .takeIf { it == terms.consent_version }?.let {
                acceptedVersion = it
                EnrolResponse()
            }

        "Upload" -> Batch.ADAPTER.decode(
            Upload.ADAPTER.decode(UploadRequest.ADAPTER.decode(body).upload!!.payload).batch,
        )
            .takeIf { acceptedVersion == terms.consent_version }?.let {
                batches.add(it)
                UploadResponse(it.number, it.record_count)
            }

        "Leave" -> LeaveResponse()

        "GetPublished" -> published.also { check(body.isEmpty()) }

        else -> IdentifyNetworkResponse()
    }
}

/** Joins by the link, and lets enough time pass for new records to count as made under consent. */
internal fun ScreenTest.join(study: MockStudy) {
    receiveLink(study.link)
    tap("Fetch the terms")
    tap("Wi-Fi only")
    tap("I have read this and agree to take part.")
    tap("Agree and join")
    see("Upload now")
    context.clock.skippedMs += 60_000
}
