package org.pingless.inspect.http

import org.pingless.inspect.findings.FlowFindings
import org.pingless.inspect.scan.Allowance
import org.pingless.inspect.scan.Buffers
import org.pingless.inspect.scan.Sink
import org.pingless.inspect.scan.decompressing
import org.pingless.measure.tls.hostName

/** One request and its answer, in any version of HTTP. It searches what the app sends, and keeps both for a HAR. */
internal class Exchange(connection: FlowFindings, private val har: HarFile?, val request: Request) : AutoCloseable {
    val flow = request.authority?.let { connection.copy(domain = hostName(it.substringBefore(':'))) } ?: connection
    val startedMs = System.currentTimeMillis()
    val sent = Excerpt(if (har == null) LONG_VALUE_BYTES else HarFile.MAX_BODY_BYTES)
    val received = Excerpt(HarFile.MAX_BODY_BYTES)

    var response: Response? = null
        private set
    var sentMs: Long? = null
        private set
    var answeredMs: Long? = null
        private set

    /** The size and the kind of each WebSocket message in [sent], if a HAR is kept. */
    val messages = ArrayList<WebSocketReader.Message>()

    private val reservedBytes: Long
    private val search = flow.search()
    private var requestBody: Sink? = null
    private var responseBody: Sink? = null
    private var isAnswered = false

    var webSocket: WebSocketReader? = null
        private set

    val isComplete get() = sentMs != null && isAnswered

    init {
        val head = "${request.method} ${request.target}\n${request.headers}".toWireBytes()
        reservedBytes = OWN_BYTES + head.size
        Buffers.reserved.addAndGet(reservedBytes)
        flow.countRequest()
        search.whole(head)
        // A path names what is fetched, and two apps may well fetch the same.
        val chosen = request.headers.fields.filterNot { COMMON_HEADERS.matches(it.first) }.map { it.second }
        flow.noteLongValues((chosen + request.target.substringAfter('?', "")).joinToString("\n").toWireBytes())
        if (request.headers[":protocol"] == "websocket") becomeWebSocket()
    }

    fun becomeWebSocket() {
        webSocket =
            WebSocketReader(flow, sent) {
                if (har != null && sent.isWhole &&
                    messages.size < MAX_MESSAGES
                ) {
                    messages.add(it)
                }
            }
    }

    fun onRequestBytes(bytes: ByteArray) {
        if (bytes.isNotEmpty()) (webSocket ?: requestBody ?: openRequestBody().also { requestBody = it }).write(bytes)
    }

    fun onRequestEnd(trailers: Headers? = null) {
        if (sentMs != null) return
        sentMs = System.currentTimeMillis()
        if (trailers != null && trailers.fields.isNotEmpty()) search.whole("$trailers".toWireBytes())
        requestBody?.close()
        requestBody = null
        if (sent.size > 0) flow.noteLongValues(sent.bytes(LONG_VALUE_BYTES))
    }

    fun onResponse(response: Response) {
        this.response = response
        answeredMs = System.currentTimeMillis()
        if (har == null) return
        val kept = keeping(received, null)
        responseBody = decompressing(response.headers.codings, Allowance {}, kept) ?: kept
    }

    /** [bytes] is only asked if they are kept. */
    fun onResponseBytes(bytes: () -> ByteArray) {
        responseBody?.write(bytes())
    }

    fun onResponseEnd() {
        isAnswered = true
    }

    override fun close() {
        try {
            onRequestEnd()
            webSocket?.close()
            responseBody?.close()
            har?.add(this)
        } finally {
            sent.release()
            received.release()
            Buffers.reserved.addAndGet(-reservedBytes)
        }
    }

    private fun openRequestBody(): Sink {
        val codings = request.headers.codings
        val decoded = decompressing(codings, search.allowance, keeping(sent, search.stream(codings)))
            ?: return keeping(sent, search.stream())
        if (codings.isEmpty()) return decoded
        // A header may be wrong, so the bytes are searched as they are too. Gzip's own header can hold a file's name.
        val asSent = search.streamAsItIs()
        return object : Sink {
            override fun write(bytes: ByteArray) = listOf(decoded, asSent).forEach { it.write(bytes) }

            override fun close() = asSent.use { decoded.close() }
        }
    }

    private fun keeping(excerpt: Excerpt, next: Sink?) = object : Sink {
        override fun write(bytes: ByteArray) {
            excerpt.add(bytes)
            next?.write(bytes)
        }

        override fun close() {
            next?.close()
        }
    }

    private companion object {
        /** How much of a body is looked through for long values. */
        const val LONG_VALUE_BYTES = 16 shl 10

        /** About what an exchange holds beside its head and its excerpts. */
        const val OWN_BYTES = 16L shl 10
        const val MAX_MESSAGES = 1000

        /** Apps share these by using the same library, or by fetching the same thing. */
        val COMMON_HEADERS = Regex(
            ":.*|host|origin|referer|user-agent|accept.*|content-.*|if-.*|sec-.*|http2-settings",
            RegexOption.IGNORE_CASE,
        )
    }
}
