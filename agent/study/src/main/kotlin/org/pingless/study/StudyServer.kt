package org.pingless.study

import com.squareup.wire.GrpcCall
import com.squareup.wire.GrpcClient
import com.squareup.wire.GrpcException
import com.squareup.wire.GrpcStatus
import okhttp3.Call
import okhttp3.EventListener
import okhttp3.Handshake
import okhttp3.Headers
import okhttp3.HttpUrl
import okhttp3.Interceptor
import okhttp3.OkHttpClient
import okhttp3.Protocol
import okhttp3.Response
import okhttp3.TlsVersion
import okio.Buffer
import okio.GzipSink
import okio.buffer
import org.pingless.schema.GrpcStudyServiceClient
import org.pingless.schema.StudyServiceClient
import org.pingless.store.AgentException
import java.io.Closeable
import java.io.IOException
import java.net.InetSocketAddress
import java.net.Proxy
import java.util.concurrent.TimeUnit
import java.util.concurrent.atomic.AtomicLong
import javax.net.SocketFactory
import javax.net.ssl.SSLException

/**
 * A new connection to a study's server, for one call at a time. It turns every failure into a [StudyReason].
 *
 * @param tls is null for an `http` address.
 * @param isDirect passes by any proxy, whose network the server would otherwise see.
 * @param onTraffic is given the bytes of each call, failed ones too.
 */
internal class StudyServer(
    url: HttpUrl,
    private val tls: TlsClient?,
    route: Route,
    isDirect: Boolean = false,
    private val onTraffic: (Long) -> Unit,
) : Closeable {
    @Volatile private var isConnecting = false

    @Volatile private var requestBegan = false

    @Volatile private var isBodyUnfinished = false

    @Volatile private var trailers = Headers.EMPTY
    private val bytes = AtomicLong()

    var spentBytes = 0L
        private set

    /** The most that a call can cost beyond its message. */
    val overheadBytes: Long =
        CONNECTION_BYTES + CALL_BYTES + ENVELOPE_BYTES + if (tls == null) 0 else TLS_BYTES + LONGEST_CHAIN_BYTES

    private val sockets = ResettableSockets(route.sockets ?: SocketFactory.getDefault())
    private val http = OkHttpClient.Builder()
        .apply {
            if (tls == null) protocols(listOf(Protocol.H2_PRIOR_KNOWLEDGE))
            if (isDirect) proxy(Proxy.NO_PROXY)
            route.resolve?.let { resolve -> dns { resolve(it) } }
            if (tls != null) sslSocketFactory(tls.sockets, tls.trust)
        }
        .socketFactory(sockets)
        // A redirect could lead from https to http, and a hidden retry would spoil the count of sendings.
        .followRedirects(false)
        .retryOnConnectionFailure(false)
        .connectTimeout(10, TimeUnit.SECONDS)
        .readTimeout(30, TimeUnit.SECONDS)
        .writeTimeout(30, TimeUnit.SECONDS)
        .callTimeout(2, TimeUnit.MINUTES)
        .addInterceptor(::limitAnswer)
        .addNetworkInterceptor(::withoutIdleHeaders)
        .eventListener(
            object : EventListener() {
                override fun connectStart(call: Call, inetSocketAddress: InetSocketAddress, proxy: Proxy) {
                    isConnecting = true
                }

                override fun requestHeadersStart(call: Call) {
                    requestBegan = true
                    bytes.addAndGet(CALL_BYTES + if (isConnecting) CONNECTION_BYTES else 0)
                    isConnecting = false
                }

                override fun secureConnectStart(call: Call) {
                    bytes.addAndGet(TLS_BYTES)
                }

                override fun secureConnectEnd(call: Call, handshake: Handshake?) {
                    // Before TLS 1.3 a ticket travels in the clear, so anyone on the path could follow the device.
                    if (handshake?.tlsVersion != TlsVersion.TLS_1_3) tls?.forgetSessions()
                }

                override fun connectFailed(
                    call: Call,
                    inetSocketAddress: InetSocketAddress,
                    proxy: Proxy,
                    protocol: Protocol?,
                    ioe: IOException,
                ) {
                    // An impostor's ticket may have been kept before its name was found wrong.
                    if (ioe is SSLException) tls?.forgetSessions()
                }

                override fun requestBodyStart(call: Call) {
                    isBodyUnfinished = true
                }

                override fun requestBodyEnd(call: Call, byteCount: Long) {
                    isBodyUnfinished = false
                    bytes.addAndGet(withHeaders(byteCount))
                }
            },
        )
        .build()

    // An empty message would only grow by being compressed.
    private val service =
        GrpcStudyServiceClient(GrpcClient.Builder().client(http).baseUrl(url).minMessageToCompress(1).build())

    fun <S : Any, R : Any> call(method: StudyServiceClient.() -> GrpcCall<S, R>, request: S): R {
        requestBegan = false
        isBodyUnfinished = false
        trailers = Headers.EMPTY
        val call = service.method()
        try {
            return call.executeBlocking(request)
        } catch (refusal: GrpcException) {
            throw translated(refusal)
        } catch (failure: IOException) {
            val reason = when {
                requestBegan -> StudyReason.NO_ANSWER
                failure is SSLException -> StudyReason.TLS_FAILED
                else -> StudyReason.UNREACHABLE
            }
            throw AgentException(reason, generateSequence<Throwable>(failure) { it.cause }.last().message, failure)
        } finally {
            // OkHttp does not say how much of it went, and an allowance must not be passed.
            if (isBodyUnfinished) bytes.addAndGet(networkSize(call.method.requestAdapter.encode(request)))
            val spent = bytes.getAndSet(0) + withHeaders(tls?.takeCertificateBytes() ?: 0)
            spentBytes += spent
            if (spent > 0) onTraffic(spent)
        }
    }

    override fun close() {
        sockets.resetAll()
        http.connectionPool.evictAll()
    }

    private fun translated(refusal: GrpcException): AgentException {
        val reason = when (trailers["pingless-refusal"]) {
            "invitation" -> StudyReason.INVITATION_REFUSED
            else -> REFUSALS[refusal.grpcStatus] ?: StudyReason.NO_ANSWER
        }
        val retryAfterMs = trailers["grpc-retry-pushback-ms"]?.toLongOrNull()?.coerceIn(0, MAX_PUSHBACK_MS)
        return AgentException(reason, refusal.grpcMessage ?: refusal.grpcStatus.name, refusal, retryAfterMs)
    }

    /**
     * Refuses a large or compressed answer. Anyone can hand out a link, so a server could try to exhaust the memory.
     */
    private fun limitAnswer(chain: Interceptor.Chain): Response {
        val response = chain.proceed(chain.request().newBuilder().header("grpc-accept-encoding", "identity").build())
        val compressed = response.header("grpc-encoding", "identity") != "identity"
        if (compressed || response.body.source().request(MAX_ANSWER_BYTES + 1)) {
            response.close()
            throw IOException("the answer is compressed or over $MAX_ANSWER_BYTES bytes")
        }
        bytes.addAndGet(withHeaders(response.body.source().buffer.size))
        // A refusal without a message comes in the headers alone.
        trailers = response.headers.newBuilder().addAll(response.peekTrailers() ?: Headers.EMPTY).build()
        return response
    }

    /** Leaves out two headers that the libraries add, and that say nothing to a gRPC server. */
    private fun withoutIdleHeaders(chain: Interceptor.Chain): Response = chain.proceed(
        chain.request().newBuilder().removeHeader("accept-encoding").removeHeader("grpc-trace-bin").build(),
    )

    private companion object {
        const val MAX_ANSWER_BYTES = 1L shl 20
        const val MAX_PUSHBACK_MS = 24 * 3_600_000L

        // What OkHttp does not count, with its packets' headers. The benchmark compares the sum with a capture.
        const val CONNECTION_BYTES = 800L
        const val CALL_BYTES = 500L
        const val TLS_BYTES = 1_500L

        /** Certificates are counted as they arrive. This much is kept in hand for them. */
        const val LONGEST_CHAIN_BYTES = 6_000L

        /** The key, the signature and the acknowledgement, with room to spare. */
        const val ENVELOPE_BYTES = 500L

        val REFUSALS = mapOf(
            GrpcStatus.UNAUTHENTICATED to StudyReason.SIGNATURE_REFUSED,
            GrpcStatus.INVALID_ARGUMENT to StudyReason.MESSAGE_REFUSED,
            GrpcStatus.RESOURCE_EXHAUSTED to StudyReason.OVER_LIMIT,
            GrpcStatus.NOT_FOUND to StudyReason.NOT_ENROLLED,
            GrpcStatus.PERMISSION_DENIED to StudyReason.WITHDRAWN,
            GrpcStatus.FAILED_PRECONDITION to StudyReason.CONSENT_CHANGED,
            GrpcStatus.OUT_OF_RANGE to StudyReason.STUDY_ENDED,
            GrpcStatus.UNAVAILABLE to StudyReason.UNAVAILABLE,
        )
    }
}

/**
 * Whether the server may have carried out the failed call. A proxy, or a database that dies while committing, says
 * UNAVAILABLE even then.
 */
internal val AgentException.mayHaveTakenEffect: Boolean
    get() = reason == StudyReason.NO_ANSWER || reason == StudyReason.UNAVAILABLE

/** Adds a tenth to [bytes], which is about what packet headers and acknowledgements take. */
private fun withHeaders(bytes: Long) = bytes + bytes / 10

/** What [message] takes on the network, where it travels gzipped. */
internal fun networkSize(message: ByteArray): Long {
    val compressed = Buffer()
    GzipSink(compressed).buffer().use { it.write(message) }
    return withHeaders(compressed.size)
}
