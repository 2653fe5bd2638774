package org.pingless.inspect.http

/** Header fields in order. Each character stands for one byte, as it came. */
internal class Headers(fields: Iterable<Map.Entry<CharSequence, CharSequence>>) {
    val fields = fields.map { it.key.toString() to it.value.toString() }

    operator fun get(name: String) = all(name).firstOrNull()

    fun all(name: String) = fields.filter { it.first.equals(name, ignoreCase = true) }.map { it.second }

    /** How the body is compressed, the outermost first. */
    val codings get() = (all("content-encoding") + all("transfer-encoding")).flatMap { it.split(',') }
        .map { it.trim().lowercase().removePrefix("x-") }.filter { it !in setOf("", "identity", "chunked") }.reversed()

    override fun toString() = fields.joinToString("") { (name, value) -> "$name: $value\n" }
}

internal class Request(val method: String, val target: String, val version: String, val headers: Headers) {
    val authority = headers[":authority"] ?: headers["host"]
}

internal class Response(val status: Int, val reason: String, val version: String, val headers: Headers)

internal fun String.toWireBytes() = toByteArray(Charsets.ISO_8859_1)

/** Follows one protocol in a copy of a connection's bytes. */
internal interface ProtocolReader : AutoCloseable {
    /** Whether the app's bytes have broken the protocol or a limit, so that no more of them can be read. */
    val hasFailed: Boolean

    fun fromApp(bytes: ByteArray)

    fun fromServer(bytes: ByteArray)
}

internal const val MAX_HEAD_BYTES = 128 shl 10

/** The most bytes in a frame of HTTP/2 or WebSocket, which Netty decodes whole. */
internal const val MAX_FRAME_BYTES = 4 shl 20

/** The most requests on one connection that may wait for their answers. */
internal const val MAX_OPEN_EXCHANGES = 1000
