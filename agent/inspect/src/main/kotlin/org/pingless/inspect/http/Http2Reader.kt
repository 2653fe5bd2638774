package org.pingless.inspect.http

import io.netty.buffer.ByteBuf
import io.netty.buffer.ByteBufUtil
import io.netty.channel.ChannelHandlerContext
import io.netty.handler.codec.ByteToMessageDecoder
import io.netty.handler.codec.http2.DefaultHttp2FrameReader
import io.netty.handler.codec.http2.DefaultHttp2HeadersDecoder
import io.netty.handler.codec.http2.Http2FrameAdapter
import io.netty.handler.codec.http2.Http2Headers
import org.pingless.inspect.scan.Decoder

/** Follows the streams of HTTP/2, from after the app's preface. The two ends keep flow control between themselves. */
internal class Http2Reader(private val open: (Request) -> Exchange) : ProtocolReader {
    private val exchanges = HashMap<Int, Exchange>()
    private var lastStream = 0

    private val requests: Decoder = Decoder(
        object : Frames() {
            override fun onHeaders(stream: Int, headers: Headers) {
                val known = exchanges[stream]
                if (known != null || stream <= lastStream) return known?.onRequestEnd(headers) ?: Unit
                check(exchanges.size < MAX_OPEN_EXCHANGES) { "too many streams" }
                lastStream = stream
                exchanges[stream] =
                    open(Request(headers[":method"].orEmpty(), headers[":path"].orEmpty(), VERSION, headers))
            }

            override fun onData(exchange: Exchange, data: ByteBuf) = exchange.onRequestBytes(ByteBufUtil.getBytes(data))

            override fun onEnd(exchange: Exchange) {
                exchange.onRequestEnd()
                if (responses.hasFailed) exchange.onResponseEnd()
            }

            override fun onReset(stream: Int) = exchanges.remove(stream)?.close() ?: Unit
        },
    )

    private val responses: Decoder = Decoder(
        object : Frames() {
            override fun onHeaders(stream: Int, headers: Headers) {
                val status = headers[":status"]?.toIntOrNull()?.takeIf { it >= 200 } ?: return
                exchanges[stream]?.takeIf { it.response == null }?.onResponse(Response(status, "", VERSION, headers))
            }

            override fun onData(exchange: Exchange, data: ByteBuf) = exchange.onResponseBytes {
                ByteBufUtil.getBytes(data)
            }

            override fun onEnd(exchange: Exchange) = exchange.onResponseEnd()

            /** What the app sends before it hears of this must be searched too, so the exchange stays a while. */
            override fun onReset(stream: Int) {
                end(stream)
                if (stream in exchanges) resetByServer.add(stream)
                if (resetByServer.size > LINGERING_STREAMS) exchanges.remove(resetByServer.removeFirst())?.close()
            }
        },
    )

    private val resetByServer = ArrayDeque<Int>()

    override val hasFailed get() = requests.hasFailed

    override fun fromApp(bytes: ByteArray) = requests.write(bytes)

    override fun fromServer(bytes: ByteArray) = responses.write(bytes)

    override fun close() {
        requests.close()
        responses.close()
        exchanges.toSortedMap().values.forEach(Exchange::close)
    }

    /** The frames of one direction. */
    private abstract inner class Frames : ByteToMessageDecoder() {
        private val reader = DefaultHttp2FrameReader(
            DefaultHttp2HeadersDecoder(false, MAX_HEAD_BYTES.toLong()).apply {
                maxHeaderTableSize(MAX_HEAD_BYTES.toLong())
            },
        ).apply { maxFrameSize(MAX_FRAME_BYTES) }

        private val listener = object : Http2FrameAdapter() {
            override fun onHeadersRead(
                context: ChannelHandlerContext,
                stream: Int,
                headers: Http2Headers,
                padding: Int,
                isLast: Boolean,
            ) {
                onHeaders(stream, Headers(headers))
                if (isLast) end(stream)
            }

            override fun onHeadersRead(
                context: ChannelHandlerContext,
                stream: Int,
                headers: Http2Headers,
                dependency: Int,
                weight: Short,
                isExclusive: Boolean,
                padding: Int,
                isLast: Boolean,
            ) = onHeadersRead(context, stream, headers, padding, isLast)

            override fun onDataRead(
                context: ChannelHandlerContext,
                stream: Int,
                data: ByteBuf,
                padding: Int,
                isLast: Boolean,
            ): Int {
                exchanges[stream]?.let { onData(it, data) }
                if (isLast) end(stream)
                return data.readableBytes() + padding
            }

            override fun onRstStreamRead(context: ChannelHandlerContext, stream: Int, error: Long) = onReset(stream)
        }

        abstract fun onHeaders(stream: Int, headers: Headers)

        abstract fun onData(exchange: Exchange, data: ByteBuf)

        abstract fun onEnd(exchange: Exchange)

        abstract fun onReset(stream: Int)

        protected fun end(stream: Int) {
            val exchange = exchanges[stream] ?: return
            onEnd(exchange)
            if (exchange.isComplete) exchanges.remove(stream)?.close()
        }

        override fun decode(context: ChannelHandlerContext, input: ByteBuf, output: MutableList<Any>) =
            reader.readFrame(context, input, listener)

        override fun handlerRemoved0(context: ChannelHandlerContext) = reader.close()
    }

    companion object {
        const val PREFACE = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
        private const val VERSION = "HTTP/2.0"
        private const val LINGERING_STREAMS = 32
    }
}
