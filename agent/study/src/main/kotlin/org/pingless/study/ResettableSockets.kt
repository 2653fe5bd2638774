package org.pingless.study

import java.io.IOException
import java.net.InetAddress
import java.net.Socket
import java.util.concurrent.CopyOnWriteArrayList
import javax.net.SocketFactory

/**
 * Makes sockets that can be ended with one packet. The farewells of TLS and TCP take eight, and add nothing once every
 * call has had its whole answer.
 */
internal class ResettableSockets(private val source: SocketFactory) : SocketFactory() {
    private val made = CopyOnWriteArrayList<Socket>()

    fun resetAll() = made.forEach { socket ->
        try {
            socket.use { it.setSoLinger(true, 0) }
        } catch (_: IOException) {
            // It had ended already.
        }
    }

    override fun createSocket(): Socket = source.createSocket().also(made::add)

    override fun createSocket(host: String, port: Int): Socket = source.createSocket(host, port).also(made::add)

    override fun createSocket(host: InetAddress, port: Int): Socket = source.createSocket(host, port).also(made::add)

    override fun createSocket(host: String, port: Int, from: InetAddress?, fromPort: Int): Socket =
        source.createSocket(host, port, from, fromPort).also(made::add)

    override fun createSocket(host: InetAddress, port: Int, from: InetAddress?, fromPort: Int): Socket =
        source.createSocket(host, port, from, fromPort).also(made::add)
}
