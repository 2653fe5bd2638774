package org.pingless.study

import com.squareup.wire.GrpcCall
import com.squareup.wire.GrpcClient
import com.squareup.wire.GrpcException
import com.squareup.wire.GrpcStatus
import okhttp3.Call
import okhttp3.EventListener
import okhttp3.HttpUrl
import okhttp3.Interceptor
import okhttp3.OkHttpClient
import okhttp3.Protocol
import okhttp3.Response
import org.pingless.schema.GrpcStudyServiceClient
import org.pingless.schema.StudyServiceClient
import java.io.Closeable
import java.io.IOException
import java.util.concurrent.TimeUnit
import javax.net.ssl.SSLException

/** A connection to a study's server, for one call at a time. It turns every failure into a [Reason]. */
internal class StudyServer(url: HttpUrl) : Closeable {
    @Volatile private var requestBegan = false

    private val http = OkHttpClient.Builder()
        .apply { if (!url.isHttps) protocols(listOf(Protocol.H2_PRIOR_KNOWLEDGE)) }
        // A redirect could lead from https to http, and a hidden retry would spoil the count of sendings.
        .followRedirects(false)
        .retryOnConnectionFailure(false)
        .connectTimeout(10, TimeUnit.SECONDS)
        .readTimeout(30, TimeUnit.SECONDS)
        .writeTimeout(30, TimeUnit.SECONDS)
        .callTimeout(2, TimeUnit.MINUTES)
        .addInterceptor(::limitAnswer)
        .eventListener(
            object : EventListener() {
                override fun requestHeadersStart(call: Call) {
                    requestBegan = true
                }
            },
        )
        .build()

    private val service = GrpcStudyServiceClient(GrpcClient.Builder().client(http).baseUrl(url).build())

    fun <S : Any, R : Any> call(method: StudyServiceClient.() -> GrpcCall<S, R>, request: S): R {
        requestBegan = false
        try {
            return service.method().executeBlocking(request)
        } catch (refusal: GrpcException) {
            val detail = refusal.grpcMessage ?: refusal.grpcStatus.name
            throw StudyException(REFUSALS[refusal.grpcStatus] ?: Reason.NO_ANSWER, detail, refusal)
        } catch (failure: IOException) {
            val reason = when {
                requestBegan -> Reason.NO_ANSWER
                failure is SSLException -> Reason.TLS_FAILED
                else -> Reason.UNREACHABLE
            }
            throw StudyException(reason, generateSequence<Throwable>(failure) { it.cause }.last().message, failure)
        }
    }

    override fun close() = http.connectionPool.evictAll()

    /** Anyone can hand out a link, so the server is not trusted with the device's memory. */
    private fun limitAnswer(chain: Interceptor.Chain): Response {
        val response = chain.proceed(chain.request().newBuilder().header("grpc-accept-encoding", "identity").build())
        val compressed = response.header("grpc-encoding", "identity") != "identity"
        if (compressed || response.body.source().request(MAX_ANSWER_BYTES + 1)) {
            response.close()
            throw IOException("the answer is compressed or over $MAX_ANSWER_BYTES bytes")
        }
        return response
    }

    private companion object {
        const val MAX_ANSWER_BYTES = 1L shl 20

        val REFUSALS = mapOf(
            GrpcStatus.UNAUTHENTICATED to Reason.SIGNATURE_REFUSED,
            GrpcStatus.INVALID_ARGUMENT to Reason.MESSAGE_REFUSED,
            GrpcStatus.RESOURCE_EXHAUSTED to Reason.OVER_LIMIT,
            GrpcStatus.NOT_FOUND to Reason.NOT_ENROLLED,
            GrpcStatus.PERMISSION_DENIED to Reason.WITHDRAWN,
            GrpcStatus.FAILED_PRECONDITION to Reason.CONSENT_CHANGED,
            GrpcStatus.UNAVAILABLE to Reason.UNAVAILABLE,
        )
    }
}

/** A proxy, or a database that dies while committing, says UNAVAILABLE even if the call took effect. */
internal val StudyException.mayHaveTakenEffect: Boolean
    get() = reason == Reason.NO_ANSWER || reason == Reason.UNAVAILABLE
