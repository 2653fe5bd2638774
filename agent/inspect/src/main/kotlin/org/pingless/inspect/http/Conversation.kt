package org.pingless.inspect.http

import org.pingless.inspect.findings.FlowFindings
import org.pingless.inspect.findings.Unread
import org.pingless.inspect.scan.Buffers
import org.pingless.inspect.scan.Sink

/**
 * Reads a copy of a connection's clear bytes, in whichever protocol they turn out to be. It never holds the traffic
 * up or changes it. What it cannot follow is listed as unread, and from there on is searched as plain bytes.
 */
internal class Conversation(private val flow: FlowFindings, private val har: HarFile?) : AutoCloseable {
    private var reader: ProtocolReader? = null
    private var asBytes: Sink? = null

    /** The app's bytes, until they have made a request. If they never do, they are searched as they are. */
    private var opening: ByteArray? = ByteArray(0)

    /** A server of HTTP/2 may speak first. */
    private var greeting = ByteArray(0)

    fun fromApp(bytes: ByteArray) {
        asBytes?.let { return it.write(bytes) }
        val sofar = opening?.plus(bytes)
        opening = sofar
        reader?.fromApp(bytes) ?: choose(checkNotNull(sofar))
        when {
            asBytes != null -> Unit
            Buffers.areShort || (opening?.size ?: 0) > MAX_HEAD_BYTES -> giveUp(Unread.LIMIT, opening ?: bytes)
            reader?.hasFailed == true -> giveUp(Unread.UNKNOWN_PROTOCOL, opening ?: bytes)
        }
    }

    /** [bytes] is only asked if they are read. */
    fun fromServer(bytes: () -> ByteArray) {
        if (asBytes != null) return
        val current = reader
        if (current == null && greeting.size < MAX_GREETING_BYTES) greeting += bytes()
        current?.fromServer(bytes())
        if (current is Http1Reader && current.hasSwitched) {
            closeReader()
            opening = ByteArray(0)
        } else if (current != null && Buffers.areShort) {
            giveUp(Unread.LIMIT, opening ?: ByteArray(0))
        }
    }

    override fun close() {
        opening?.takeIf { it.isNotEmpty() && reader !is Http2Reader }?.let { giveUp(Unread.UNKNOWN_PROTOCOL, it) }
        asBytes.use { closeReader() }
    }

    private fun choose(first: ByteArray) {
        val text = String(first, 0, minOf(first.size, Http2Reader.PREFACE.length), Charsets.ISO_8859_1)
        when {
            text == Http2Reader.PREFACE -> start(Http2Reader(::open), first.copyOfRange(text.length, first.size))
            Http2Reader.PREFACE.startsWith(text) || PART_OF_A_METHOD.matches(text) -> Unit
            METHOD.containsMatchIn(text) -> start(Http1Reader(::open), first)
            else -> giveUp(if (text.startsWith(TLS_HANDSHAKE)) Unread.TUNNELLED else Unread.UNKNOWN_PROTOCOL, first)
        }
    }

    private fun start(chosen: ProtocolReader, first: ByteArray) {
        reader = chosen
        chosen.fromApp(first)
        chosen.fromServer(greeting)
        greeting = ByteArray(0)
    }

    private fun open(request: Request): Exchange {
        opening = null
        return Exchange(flow, har, request)
    }

    private fun giveUp(reason: Unread, unparsed: ByteArray) {
        flow.unread(reason)
        opening = null
        closeReader()
        asBytes = flow.search().stream().apply { write(unparsed) }
    }

    private fun closeReader() = reader.also { reader = null }?.close()

    private companion object {
        const val MAX_GREETING_BYTES = 4096
        const val TLS_HANDSHAKE = "\u0016\u0003"
        val PART_OF_A_METHOD = Regex("[A-Z-]{0,20}")
        val METHOD = Regex("^[A-Z-]{3,20} ")
    }
}
