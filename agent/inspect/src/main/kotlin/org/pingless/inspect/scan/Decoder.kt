package org.pingless.inspect.scan

import io.netty.buffer.Unpooled
import io.netty.channel.ChannelHandler
import io.netty.channel.ChannelHandlerContext
import io.netty.channel.SimpleChannelInboundHandler
import io.netty.channel.embedded.EmbeddedChannel
import io.netty.handler.codec.DecoderException

/** Runs one of Netty's decoders on a copy of the traffic. A message is valid only during [onMessage]. */
internal class Decoder(handler: ChannelHandler, private val onMessage: (Any) -> Unit = {}) : Sink {
    /** Whether the bytes broke their format, or a limit. Nothing is decoded after that. */
    var hasFailed = false

    private val channel = EmbeddedChannel(
        handler,
        object : SimpleChannelInboundHandler<Any>() {
            override fun channelRead0(context: ChannelHandlerContext, message: Any) {
                if (!hasFailed) onMessage(message)
            }

            @Deprecated("Netty deprecates this only for outbound handlers.")
            override fun exceptionCaught(context: ChannelHandlerContext, cause: Throwable) {
                if (cause is DecoderException) hasFailed = true else context.fireExceptionCaught(cause)
            }
        },
    ).apply { config().allocator = Buffers.allocator }

    override fun write(bytes: ByteArray) = write(bytes, 0, bytes.size)

    fun write(bytes: ByteArray, from: Int, count: Int) {
        if (!hasFailed) channel.writeInbound(Unpooled.wrappedBuffer(bytes, from, count))
    }

    override fun close() {
        channel.finishAndReleaseAll()
    }
}

/** Takes a stream in pieces, and changes none of them. It must be closed, once. */
internal interface Sink : AutoCloseable {
    fun write(bytes: ByteArray)
}
