package org.pingless.inspect

import io.netty.channel.nio.NioEventLoopGroup
import org.pingless.inspect.proxy.Listener
import java.net.Socket
import java.util.concurrent.Callable
import kotlin.test.Test
import kotlin.test.assertEquals

class ListenerTest {
    @Test
    fun `only the password gets in, and only once`() {
        val group = NioEventLoopGroup(1)
        try {
            val listener = Listener(group.next())
            val invite = Callable { listener.invite({ it.writeAndFlush(it.alloc().buffer().writeByte(7)) }, {}) }
            val taken = group.submit(invite).get()
            fun answerTo(password: ByteArray) = Socket(taken.listener.address, taken.listener.port).use {
                it.getOutputStream().write(password)
                it.getInputStream().read()
            }
            assertEquals(listOf(-1, 7, -1), listOf(ByteArray(16), taken.password, taken.password).map(::answerTo))
        } finally {
            group.shutdownGracefully()
        }
    }
}
