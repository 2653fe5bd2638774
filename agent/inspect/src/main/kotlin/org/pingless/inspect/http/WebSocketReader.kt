package org.pingless.inspect.http

import io.netty.buffer.ByteBufUtil
import io.netty.handler.codec.compression.JdkZlibDecoder
import io.netty.handler.codec.compression.ZlibWrapper
import io.netty.handler.codec.http.websocketx.BinaryWebSocketFrame
import io.netty.handler.codec.http.websocketx.ContinuationWebSocketFrame
import io.netty.handler.codec.http.websocketx.TextWebSocketFrame
import io.netty.handler.codec.http.websocketx.WebSocket13FrameDecoder
import io.netty.handler.codec.http.websocketx.WebSocketDecoderConfig
import io.netty.handler.codec.http.websocketx.WebSocketFrame
import org.pingless.inspect.findings.FlowFindings
import org.pingless.inspect.findings.Unread
import org.pingless.inspect.scan.Decoder
import org.pingless.inspect.scan.Inflating
import org.pingless.inspect.scan.Sink

/** Searches each message that an app sends on a WebSocket, and adds its content to [kept]. */
internal class WebSocketReader(
    private val flow: FlowFindings,
    private val kept: Excerpt,
    private val onMessage: (Message) -> Unit,
) : Sink {
    /** A message whose content ends at [end] of all that was sent. */
    class Message(val timeMs: Long, val isText: Boolean, val end: Long)

    private val frames = Decoder(WebSocket13FrameDecoder(CONFIG)) { onFrame(it as WebSocketFrame) }
    private var search = flow.search()
    private var scanner: Sink? = null
    private var isText = false
    private var isCompressed = false

    /** One message may refer to the bytes of those before, so they share this (RFC 7692). */
    private var inflating: Inflating? = null

    private val content = object : Sink {
        override fun write(bytes: ByteArray) {
            kept.add(bytes)
            scanner?.write(bytes)
        }

        override fun close() = Unit
    }

    override fun write(bytes: ByteArray) {
        if (frames.hasFailed) return
        frames.write(bytes)
        if (frames.hasFailed) flow.unread(Unread.LIMIT)
    }

    override fun close() {
        frames.close()
        inflating?.close()
        scanner?.close()
    }

    private fun onFrame(frame: WebSocketFrame) {
        val bytes = ByteBufUtil.getBytes(frame.content())
        when (frame) {
            is TextWebSocketFrame, is BinaryWebSocketFrame -> begin(frame)
            is ContinuationWebSocketFrame -> Unit
            else -> return flow.search().whole(bytes)
        }
        (inflating?.takeIf { isCompressed } ?: content).write(bytes)
        if (frame.isFinalFragment) end()
    }

    private fun begin(frame: WebSocketFrame) {
        isText = frame is TextWebSocketFrame
        isCompressed = frame.rsv() and COMPRESSED != 0
        search = flow.search()
        scanner = search.stream(if (isCompressed) listOf("deflate") else emptyList())
        if (isCompressed && inflating?.isOver != false) {
            inflating?.close()
            inflating = Inflating(JdkZlibDecoder(ZlibWrapper.NONE, 0), { search.allowance }, content)
        }
    }

    private fun end() {
        if (isCompressed) inflating?.write(OMITTED_TAIL)
        scanner?.close()
        scanner = null
        onMessage(Message(System.currentTimeMillis(), isText, kept.size))
    }

    private companion object {
        const val COMPRESSED = 4
        val OMITTED_TAIL = byteArrayOf(0, 0, -1, -1)
        val CONFIG: WebSocketDecoderConfig = WebSocketDecoderConfig.newBuilder().allowExtensions(true)
            .allowMaskMismatch(true).closeOnProtocolViolation(false).maxFramePayloadLength(MAX_FRAME_BYTES).build()
    }
}
