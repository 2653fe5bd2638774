package org.pingless.relay

import com.sun.jna.NativeLibrary
import org.pingless.relay.api.ConnectionObserver
import org.pingless.relay.api.FlowPath
import org.pingless.relay.api.Handshake
import org.pingless.relay.api.PathResult
import org.pingless.relay.api.RelayObserver
import org.pingless.relay.api.RelaySettings
import org.pingless.relay.wire.withChecksum
import org.pingless.relay.wire.words
import java.net.DatagramPacket
import java.net.DatagramSocket
import java.net.InetAddress
import java.net.ServerSocket
import java.util.concurrent.CompletableFuture
import java.util.concurrent.Executor
import kotlin.test.AfterTest
import kotlin.test.BeforeTest
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertTrue

/**
 * The whole relay on the real kernel, with a socket pair for its TUN and servers on loopback. The lab tests far more,
 * but this also runs on shrunk classes, where it shows that JNA still works.
 */
class RelayTest {
    private val loopback = InetAddress.getByName("127.0.0.1")
    private val standIn = InetAddress.getByName("192.0.2.1")
    private val addresses = byteArrayOf(10, 0, 0, 1) + standIn.address
    private val pair = IntArray(2)
    private val handshake = CompletableFuture<Handshake>()
    private val observer = object : RelayObserver, ConnectionObserver {
        override fun connecting(path: FlowPath, nanos: Long) = this

        override fun settled(handshake: Handshake) {
            this@RelayTest.handshake.complete(handshake)
        }
    }

    /** Like Android's, it comes back from `connect()` long after the SYN has left. */
    private val lateConnector = Executor { connect -> connect.run().also { Thread.sleep(5) } }
    private val relay = Relay(RelaySettings(connectExecutor = lateConnector), observer)

    @BeforeTest
    fun attach() {
        assertEquals(0, call("socketpair", AF_UNIX, SOCK_SEQPACKET, 0, pair))
        relay.attach(pair[1])
    }

    @AfterTest
    fun close() {
        relay.close()
        call("close", pair[0])
    }

    @Test(timeout = 120_000)
    fun `a datagram and its answer pass`() = DatagramSocket(0, loopback).use { server ->
        relay.alias(standIn, loopback, server.localPort).get()
        send(17, 6, words(40_000, server.localPort, 12, 0) + "ping".toByteArray())
        val request = DatagramPacket(ByteArray(16), 16).also(server::receive)
        assertEquals("ping", String(request.data, 0, request.length))

        server.send(DatagramPacket("pong".toByteArray(), 4, request.socketAddress))
        assertEquals("pong", receive().decodeToString(startIndex = 28))
    }

    @Test(timeout = 120_000)
    fun `a connection is accepted and timed`() = ServerSocket(0, 1, loopback).use { server ->
        relay.alias(standIn, loopback, server.localPort).get()
        send(6, 16, words(40_000, server.localPort, 0, 1, 0, 0, 0x5002, 0xffff, 0, 0))
        assertEquals(0x12, receive()[33].toInt(), "SYN and ACK")

        relay.close()
        assertEquals(PathResult.CONNECTED, handshake.get().result)
        assertTrue(handshake.get().kernelRttUs > 0)
    }

    @Test(timeout = 120_000)
    fun `a refusal has no time if it is not known when its SYN left`() {
        val closedPort = ServerSocket(0, 1, loopback).use { it.localPort }
        relay.alias(standIn, loopback, closedPort).get()
        send(6, 16, words(40_000, closedPort, 0, 1, 0, 0, 0x5002, 0xffff, 0, 0))
        assertEquals(PathResult.REFUSED to null, handshake.get().let { it.result to it.elapsedNanos })
    }

    private fun send(protocol: Int, checksumAt: Int, message: ByteArray) {
        val header = words(0x4500, 20 + message.size, 0, 0x4000, 64 * 256 + protocol, 0) + addresses
        val pseudoHeader = addresses + words(protocol, message.size)
        val packet = header.withChecksum(10) + message.withChecksum(checksumAt, pseudoHeader)
        assertEquals(packet.size, call("write", pair[0], packet, packet.size))
    }

    private fun receive() = ByteArray(2048).let { it.copyOf(call("read", pair[0], it, it.size)) }

    private fun call(name: String, vararg arguments: Any) =
        NativeLibrary.getInstance("c").getFunction(name).invokeInt(arguments)

    private companion object {
        const val AF_UNIX = 1
        const val SOCK_SEQPACKET = 5
    }
}
