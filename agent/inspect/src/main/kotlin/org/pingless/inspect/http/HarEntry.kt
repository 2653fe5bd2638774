package org.pingless.inspect.http

import com.squareup.moshi.JsonWriter
import io.netty.handler.codec.http.QueryStringDecoder
import io.netty.util.NetUtil
import okio.ByteString.Companion.toByteString
import java.time.Instant

private val AUTHORITY = Regex("""([\w.-]+|\[[\p{XDigit}:.]+])(:\d{1,5})?""")

/** Writes an exchange as an entry of a HAR. Fields that start with `_` are additions, as the format allows. */
internal fun JsonWriter.writeEntry(exchange: Exchange) = with(exchange) {
    val now = System.currentTimeMillis()
    val answered = (answeredMs ?: now).coerceIn(startedMs, maxOf(startedMs, now))
    val sentAt = (sentMs ?: now).coerceIn(startedMs, answered)
    val timings =
        mapOf("send" to sentAt - startedMs, "wait" to answered - sentAt, "receive" to maxOf(0, now - answered))
    val entry = mapOf(
        "startedDateTime" to "${Instant.ofEpochMilli(startedMs)}",
        "time" to timings.values.sum(),
        "request" to requestFields(),
        "response" to responseFields(),
        "cache" to emptyMap<String, Any>(),
        "timings" to timings,
        "serverIPAddress" to NetUtil.toAddressString(flow.server.address),
        "_app" to flow.app,
        "_resourceType" to webSocket?.let { "websocket" },
        "_webSocketMessages" to webSocket?.let { webSocketMessages() },
    )
    jsonValue(entry)
}

private fun Exchange.requestFields() = mapOf(
    "method" to request.method,
    "url" to url(),
    "httpVersion" to request.version,
    "cookies" to pairs(request.headers.all("cookie").flatMap { it.split(';') }.map(::cookie)),
    "headers" to pairs(request.headers.fields),
    "queryString" to query(),
    "postData" to if (sent.size > 0 && webSocket == null) postData() else null,
    "headersSize" to -1,
    "bodySize" to if (request.headers.codings.isEmpty() && webSocket == null) sent.size else -1,
)

private fun Exchange.responseFields() = mapOf(
    "status" to (response?.status ?: 0),
    "statusText" to response?.reason.orEmpty(),
    "httpVersion" to (response?.version ?: request.version),
    "cookies" to pairs(response?.headers?.all("set-cookie").orEmpty().map { cookie(it.substringBefore(';')) }),
    "headers" to pairs(response?.headers?.fields.orEmpty()),
    "content" to content(),
    "redirectURL" to response?.headers?.get("location").orEmpty(),
    "headersSize" to -1,
    "bodySize" to -1,
)

/** Readers give up on the whole file at one address that does not parse, so a doubtful host is replaced. */
private fun Exchange.url(): String {
    val scheme = (if (webSocket == null) "http" else "ws") + if (flow.isEncrypted) "s" else ""
    val absolute = request.target.takeIf { !it.startsWith('/') && "://" in it }?.substringAfter("://")
    val host = (absolute?.substringBefore('/') ?: request.authority)?.takeIf(AUTHORITY::matches)
        ?: NetUtil.toSocketAddressString(flow.server)
    val path = absolute?.let { "/" + it.substringAfter('/', "") } ?: request.target.takeIf { it.startsWith('/') } ?: "/"
    return "$scheme://$host${readable(path)}"
}

private fun Exchange.query() = try {
    QueryStringDecoder(readable(request.target)).parameters()
        .flatMap { (name, values) -> values.map { mapOf("name" to name, "value" to it) } }
} catch (_: IllegalArgumentException) {
    emptyList()
}

/** The format has no encoding for a request's body. Tools such as TrackHAR take each character for a byte. */
private fun Exchange.postData(): Map<String, Any?> {
    val bytes = sent.bytes()
    val text = utf8(bytes)
    return mapOf(
        "mimeType" to request.headers["content-type"].orEmpty(),
        "text" to (text ?: bytes.toString(Charsets.ISO_8859_1)),
        "_encoding" to "latin1".takeIf { text == null },
        "comment" to sent.comment(),
    )
}

private fun Exchange.content(): Map<String, Any?> {
    val bytes = received.bytes()
    val text = utf8(bytes)
    return mapOf(
        "size" to received.size,
        "mimeType" to response?.headers?.get("content-type").orEmpty(),
        "text" to (text ?: bytes.toByteString().base64()),
        "encoding" to "base64".takeIf { text == null },
        "comment" to received.comment(),
    )
}

private fun Exchange.webSocketMessages(): List<Map<String, Any>> {
    val all = sent.bytes().toByteString()
    return messages.zip(listOf(0L) + messages.map { it.end }) { message, start ->
        val data = all.substring(start.toInt(), message.end.toInt())
        mapOf(
            "type" to "send",
            "time" to message.timeMs / 1000.0,
            "opcode" to if (message.isText) 1 else 2,
            "data" to if (message.isText) data.utf8() else data.base64(),
        )
    }
}

private fun Excerpt.comment() = "Only the start of $size bytes is kept.".takeUnless { isWhole }

private fun cookie(text: String) = text.substringBefore('=').trim() to text.substringAfter('=', "").trim()

private fun pairs(fields: List<Pair<String, String>>) =
    fields.map { (name, value) -> mapOf("name" to readable(name), "value" to readable(value)) }

private fun readable(field: String) = utf8(field.toWireBytes()) ?: field

private fun utf8(bytes: ByteArray) = bytes.decodeToString().takeIf { it.toByteArray().contentEquals(bytes) }
