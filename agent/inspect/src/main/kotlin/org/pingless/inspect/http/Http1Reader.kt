package org.pingless.inspect.http

import io.netty.buffer.ByteBufUtil
import io.netty.handler.codec.http.HttpContent
import io.netty.handler.codec.http.HttpDecoderConfig
import io.netty.handler.codec.http.HttpMessage
import io.netty.handler.codec.http.HttpObject
import io.netty.handler.codec.http.HttpRequest
import io.netty.handler.codec.http.HttpRequestDecoder
import io.netty.handler.codec.http.HttpResponse
import io.netty.handler.codec.http.HttpResponseDecoder
import io.netty.handler.codec.http.LastHttpContent
import org.pingless.inspect.scan.Decoder

/** Pairs the requests and answers of HTTP/1, and follows an upgrade to WebSocket. */
internal class Http1Reader(private val open: (Request) -> Exchange) : ProtocolReader {
    private val exchanges = ArrayList<Exchange>()
    private val unanswered = ArrayDeque<Exchange>()
    private var sending: Exchange? = null
    private var receiving: Exchange? = null
    private var webSocket: Exchange? = null

    /** Whether another protocol follows: after a proxy's CONNECT, or an upgrade to anything but WebSocket. */
    var hasSwitched = false
        private set

    private val requests: Decoder = Decoder(HttpRequestDecoder(config())) { onRequestPart(it as HttpObject) }
    private val responses: Decoder = Decoder(
        object : HttpResponseDecoder(config()) {
            override fun isContentAlwaysEmpty(message: HttpMessage) =
                unanswered.firstOrNull()?.request?.method == "HEAD" || super.isContentAlwaysEmpty(message)
        },
    ) { if (it is HttpObject && webSocket == null && !hasSwitched) onResponsePart(it) }

    override val hasFailed get() = requests.hasFailed

    override fun fromApp(bytes: ByteArray) = webSocket?.onRequestBytes(bytes) ?: requests.write(bytes)

    override fun fromServer(bytes: ByteArray) {
        if (webSocket == null) responses.write(bytes)
    }

    override fun close() {
        requests.close()
        responses.close()
        exchanges.forEach(Exchange::close)
    }

    private fun onRequestPart(part: HttpObject) {
        if (part.decoderResult().isFailure || exchanges.size > MAX_OPEN_EXCHANGES) {
            requests.hasFailed = true
            return
        }
        if (part is HttpRequest) {
            val request =
                Request(part.method().name(), part.uri(), "${part.protocolVersion()}", Headers(part.headers()))
            sending = open(request).also(exchanges::add).also(unanswered::add)
        }
        val exchange = sending ?: return
        if (part is HttpContent) exchange.onRequestBytes(ByteBufUtil.getBytes(part.content()))
        if (part is LastHttpContent) {
            exchange.onRequestEnd(Headers(part.trailingHeaders()))
            sending = null
            if (responses.hasFailed) unanswered.onEach(Exchange::onResponseEnd).clear()
            closeComplete()
        }
    }

    private fun onResponsePart(part: HttpObject) {
        if (part.decoderResult().isFailure) {
            responses.hasFailed = true
            return
        }
        if (part is HttpResponse) onResponse(part)
        val exchange = receiving ?: return
        if (part is HttpContent) exchange.onResponseBytes { ByteBufUtil.getBytes(part.content()) }
        if (part is LastHttpContent) {
            exchange.onResponseEnd()
            receiving = null
            closeComplete()
        }
    }

    private fun onResponse(head: HttpResponse) {
        val status = head.status().code()
        if (status < 200 && status != SWITCHING_PROTOCOLS) return
        val exchange = unanswered.removeFirstOrNull() ?: return
        val headers = Headers(head.headers())
        exchange.onResponse(Response(status, head.status().reasonPhrase(), "${head.protocolVersion()}", headers))
        when {
            status == SWITCHING_PROTOCOLS && headers["upgrade"].equals("websocket", ignoreCase = true) ->
                webSocket = exchange.apply { becomeWebSocket() }

            status == SWITCHING_PROTOCOLS || (exchange.request.method == "CONNECT" && status < 300) ->
                hasSwitched =
                    true

            else -> receiving = exchange
        }
    }

    private fun closeComplete() = exchanges.removeAll { exchange ->
        exchange.isComplete.also { if (it) exchange.close() }
    }

    private companion object {
        const val SWITCHING_PROTOCOLS = 101

        /** Lenient, because whatever a server accepts should be read. Nothing that is parsed here is passed on. */
        fun config(): HttpDecoderConfig = HttpDecoderConfig().setMaxInitialLineLength(MAX_HEAD_BYTES)
            .setMaxHeaderSize(MAX_HEAD_BYTES).setMaxChunkSize(MAX_HEAD_BYTES).setValidateHeaders(false)
            .setStrictLineParsing(false).setAllowDuplicateContentLengths(true)
    }
}
