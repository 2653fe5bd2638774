package org.pingless.inspect.proxy

import io.netty.channel.ChannelFuture
import io.netty.channel.ChannelOption
import io.netty.channel.EventLoop
import io.netty.channel.socket.nio.NioSocketChannel
import org.pingless.relay.api.PathResult
import java.net.InetSocketAddress

/** Starts to connect to a server. There is no time limit but the kernel's, since the app decides how long to wait. */
internal fun dial(loop: EventLoop, server: InetSocketAddress): Pair<Side, ChannelFuture> {
    val channel = NioSocketChannel()
    channel.config().setKeepAlive(true).setOption(ChannelOption.CONNECT_TIMEOUT_MILLIS, 0)
    loop.register(channel)
    return Side(channel) to channel.connect(server)
}

/** What the network said. Java keeps the errno to itself, and gives only its text. */
internal fun resultOf(failure: Throwable): PathResult {
    val text = failure.message.orEmpty().lowercase()
    return when {
        "refused" in text -> PathResult.REFUSED
        "timed out" in text -> PathResult.UNANSWERED
        "no route to host" in text -> PathResult.UNREACHABLE
        else -> PathResult.NO_ROUTE
    }
}
