package org.pingless.inspect.findings

import io.netty.util.NetUtil
import java.net.InetSocketAddress

/** A watched value, seen in one message. It has the value's [name], and never the value. */
class Leak(
    val timeMs: Long,
    val app: String?,
    val domain: String?,
    val server: InetSocketAddress,
    val name: String,
    /** The encodings that the value lay under, the outermost first. */
    val layers: List<String>,
    val isEncrypted: Boolean,
) {
    val encoding get() = layers.joinToString("+").ifEmpty { "plain" }
    val ip: String get() = NetUtil.toAddressString(server.address)
}

/** Why some traffic was not read, or not all of it. */
enum class Unread {
    /** The app rejected the authority. */
    PINNED,

    /** TLS or QUIC of an app that was not chosen. */
    NOT_CHOSEN,

    /** The server's certificate did not verify, so the app was left to judge it. */
    BAD_CERTIFICATE,
    CLIENT_CERTIFICATE,

    /** No TLS could be agreed with the server. */
    HANDSHAKE_FAILED,

    /** TLS within a proxy's tunnel, or within TLS. */
    TUNNELLED,

    /** QUIC was refused, and the app may have fallen back to TCP. */
    QUIC_REFUSED,

    /** The bytes were searched as they are, but may have an encryption or a compression of their own. */
    UNKNOWN_PROTOCOL,
    UNKNOWN_COMPRESSION,
    LIMIT,
}

/** Where traffic went. Without a [domain] there is an [address], but for the row that counts what found no room. */
data class Destination(val domain: String?, val address: String?) {
    val label get() = domain ?: address
}

data class LeakRow(val app: String?, val name: String, val to: Destination, val isEncrypted: Boolean)

data class UnreadRow(val app: String?, val to: Destination, val reason: Unread)

/** One long value that several apps have sent, which may be an identifier. Only its length is known. */
data class SharedValue(val length: Int, val senders: Map<String, Set<Destination>>)

/** All that was found so far, with how often. An app of null is one that could not be named. */
data class Report(
    val leaks: Map<LeakRow, Int> = emptyMap(),
    val unread: Map<UnreadRow, Int> = emptyMap(),
    val shared: List<SharedValue> = emptyList(),
    /** How many requests of each app were read. */
    val requests: Map<String?, Int> = emptyMap(),
) {
    val apps get() = (leaks.keys.map { it.app } + unread.keys.map { it.app } + requests.keys).distinct()
}
