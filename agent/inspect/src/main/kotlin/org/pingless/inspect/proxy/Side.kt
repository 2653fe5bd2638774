package org.pingless.inspect.proxy

import io.netty.buffer.ByteBuf
import io.netty.buffer.ByteBufUtil
import io.netty.buffer.Unpooled
import io.netty.channel.ChannelHandlerContext
import io.netty.channel.ChannelInboundHandlerAdapter
import io.netty.channel.ChannelOption
import io.netty.channel.socket.ChannelInputShutdownEvent
import io.netty.channel.socket.SocketChannel
import io.netty.handler.ssl.SslCloseCompletionEvent
import io.netty.handler.ssl.SslHandler
import io.netty.util.concurrent.Future
import javax.net.ssl.SSLEngine

/**
 * One of the two sockets of a connection. It holds what it reads until it is joined to the other. From then on it
 * passes bytes on unchanged, reads no faster than the other writes, and ends the other's stream as its own ended.
 */
internal class Side(val channel: SocketChannel) : ChannelInboundHandlerAdapter() {
    private var other: Side? = null
    private var onBytes: (ByteBuf) -> Unit = {}
    private var tls: SslHandler? = null
    private var hasCloseNotify = false
    private var isBroken = false
    private var isOutputEnded = false
    private var isClosed = false

    var held = ByteArray(0)
        private set

    /** Whether nothing more will be read. */
    var hasEnded = false
        private set

    /** Called, until the sides are joined, when bytes or their end have come. */
    var onHeld: () -> Unit = {}

    /** Called once everything that this side read has been written to the other. */
    var onDelivered: () -> Unit = {}

    init {
        channel.config().setAllowHalfClosure(true).setTcpNoDelay(true).setAutoClose(false)
        channel.pipeline().addLast(this)
    }

    /** Puts TLS under this side, and gives it the bytes that are held. */
    fun startTls(engine: SSLEngine): Future<*> {
        val handler = SslHandler(engine).also { tls = it }
        handler.handshakeTimeoutMillis = HANDSHAKE_TIMEOUT_MS
        val first = held
        held = ByteArray(0)
        onHeld = {}
        channel.pipeline().addFirst(handler)
        channel.config().isAutoRead = true
        if (first.isNotEmpty()) {
            channel.pipeline().fireChannelRead(
                Unpooled.wrappedBuffer(first),
            ).fireChannelReadComplete()
        }
        if (hasEnded) close()
        return handler.handshakeFuture()
    }

    /** [onBytes] sees all that is read, and must neither consume nor keep it. */
    fun passTo(other: Side, onBytes: (ByteBuf) -> Unit) {
        this.other = other
        this.onBytes = onBytes
        if (held.isNotEmpty()) pass(Unpooled.wrappedBuffer(held), other)
        held = ByteArray(0)
        other.channel.flush()
        channel.config().isAutoRead = other.channel.isWritable
        if (hasCloseNotify) other.sendCloseNotify()
        if (hasEnded) passEnd(other)
    }

    /** Closes the socket and says no goodbye in TLS, which would make a stream that was cut short look whole. */
    fun close() {
        isClosed = true
        channel.pipeline().firstContext()?.close()
    }

    fun reset() {
        if (channel.isOpen) runCatching { channel.config().setOption(ChannelOption.SO_LINGER, 0) }
        close()
    }

    override fun channelRead(context: ChannelHandlerContext, message: Any) {
        val bytes = message as ByteBuf
        other?.let { return pass(bytes, it) }
        held += ByteBufUtil.getBytes(bytes)
        bytes.release()
        if (held.size > MAX_HELD_BYTES) channel.config().isAutoRead = false
        onHeld()
    }

    override fun channelReadComplete(context: ChannelHandlerContext) {
        other?.channel?.flush()
    }

    override fun channelWritabilityChanged(context: ChannelHandlerContext) {
        other?.channel?.config()?.isAutoRead = channel.isWritable
    }

    override fun userEventTriggered(context: ChannelHandlerContext, event: Any) {
        if (event is SslCloseCompletionEvent && event.isSuccess) {
            hasCloseNotify = true
            other?.sendCloseNotify()
        }
        if (event is ChannelInputShutdownEvent) end()
    }

    override fun channelInactive(context: ChannelHandlerContext) {
        if (!isClosed || other == null) breakOff()
    }

    @Deprecated("Netty deprecates this only for outbound handlers.")
    override fun exceptionCaught(context: ChannelHandlerContext, cause: Throwable) {
        // A failed handshake sends its alert and closes by itself.
        if (tls?.handshakeFuture()?.isSuccess != false) breakOff()
    }

    private fun pass(bytes: ByteBuf, to: Side) {
        onBytes(bytes)
        // A server may answer and hang up while the app still sends. Its answer is read before anything is reset.
        to.channel.write(bytes).addListener { if (!it.isSuccess) to.onWriteFailure() }
    }

    private fun sendCloseNotify() {
        // Bytes that have yet to be encrypted would be dropped.
        channel.flush()
        tls?.closeOutbound()
    }

    private fun onWriteFailure() {
        if (hasEnded) breakOff() else isBroken = true
    }

    private fun breakOff() {
        if (isBroken && hasEnded) return
        isBroken = true
        hasEnded = true
        other?.let(::passEnd) ?: onHeld()
    }

    private fun end() {
        if (hasEnded) return
        hasEnded = true
        if (tls?.handshakeFuture()?.isDone == false) close()
        other?.let(::passEnd) ?: onHeld()
    }

    private fun passEnd(to: Side) {
        to.channel.flush()
        val socket = to.channel.pipeline().firstContext() ?: return close()
        socket.writeAndFlush(Unpooled.EMPTY_BUFFER).addListener {
            if (!to.isOutputEnded && !isBroken) to.channel.shutdownOutput()
            to.isOutputEnded = true
            if (isBroken) to.reset()
            if (isBroken || isOutputEnded) listOf(this, to).forEach(Side::close)
            onDelivered()
        }
    }

    private companion object {
        const val MAX_HELD_BYTES = 64 shl 10
        const val HANDSHAKE_TIMEOUT_MS = 30_000L
    }
}
