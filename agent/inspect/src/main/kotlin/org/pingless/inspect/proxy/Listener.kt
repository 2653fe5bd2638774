package org.pingless.inspect.proxy

import io.netty.bootstrap.ServerBootstrap
import io.netty.buffer.ByteBuf
import io.netty.buffer.ByteBufUtil
import io.netty.channel.ChannelFactory
import io.netty.channel.ChannelHandlerContext
import io.netty.channel.ChannelInitializer
import io.netty.channel.ChannelOption
import io.netty.channel.EventLoop
import io.netty.channel.socket.SocketChannel
import io.netty.channel.socket.nio.NioServerSocketChannel
import io.netty.handler.codec.ByteToMessageDecoder
import okio.ByteString
import okio.ByteString.Companion.toByteString
import org.pingless.relay.api.HandOver
import java.net.InetAddress
import java.net.InetSocketAddress
import java.security.SecureRandom
import java.util.concurrent.Future
import java.util.concurrent.TimeUnit

/**
 * The loopback port on which the relay brings the apps' side of each connection. Any program can reach it, so a
 * caller must first send a random password that works once. Any other caller is cut off, and is sent nothing.
 */
internal class Listener(private val loop: EventLoop) {
    private val random = SecureRandom()
    private val expected = HashMap<ByteString, (SocketChannel) -> Unit>()
    private var waitingCallers = 0

    private val address = ServerBootstrap().group(loop).channelFactory(ChannelFactory(::NioServerSocketChannel))
        .option(ChannelOption.SO_BACKLOG, MAX_WAITING_CALLERS)
        .childHandler(
            object : ChannelInitializer<SocketChannel>() {
                override fun initChannel(channel: SocketChannel) {
                    if (waitingCallers < MAX_WAITING_CALLERS) channel.pipeline().addLast(Caller()) else channel.close()
                }
            },
        )
        .bind(
            InetAddress.getByAddress(byteArrayOf(127, 0, 0, 1)),
            0,
        ).sync().channel().localAddress() as InetSocketAddress

    /** Invites one caller. Either [onArrival] or [onAbsence] follows. */
    fun invite(onArrival: (SocketChannel) -> Unit, onAbsence: () -> Unit): HandOver.Taken {
        val password = ByteArray(PASSWORD_BYTES).also(random::nextBytes).toByteString()
        val timeout = loop.schedule({
            if (expected.remove(password) !=
                null
            ) {
                onAbsence()
            }
        }, PATIENCE_S, TimeUnit.SECONDS)
        expected[password] = { channel ->
            timeout.cancel(false)
            onArrival(channel)
        }
        return HandOver.Taken(address, password.toByteArray())
    }

    private inner class Caller : ByteToMessageDecoder() {
        private var timeout: Future<*>? = null

        override fun handlerAdded(context: ChannelHandlerContext) {
            waitingCallers++
            timeout = loop.schedule({ context.close() }, PATIENCE_S, TimeUnit.SECONDS)
        }

        override fun handlerRemoved0(context: ChannelHandlerContext) {
            waitingCallers--
            timeout?.cancel(false)
        }

        override fun decode(context: ChannelHandlerContext, input: ByteBuf, output: MutableList<Any>) {
            if (input.readableBytes() < PASSWORD_BYTES) return
            val onArrival = expected.remove(ByteBufUtil.getBytes(input.readSlice(PASSWORD_BYTES)).toByteString())
            if (onArrival == null) {
                input.skipBytes(input.readableBytes())
                context.close()
            } else {
                onArrival(context.channel() as SocketChannel)
                context.pipeline().remove(this)
            }
        }

        @Deprecated("Netty deprecates this only for outbound handlers.")
        override fun exceptionCaught(context: ChannelHandlerContext, cause: Throwable) {
            context.close()
        }
    }

    private companion object {
        const val PASSWORD_BYTES = 16
        const val PATIENCE_S = 10L
        const val MAX_WAITING_CALLERS = 1024
    }
}
