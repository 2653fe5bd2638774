package org.pingless.linux.host

import org.pingless.linux.kernel.AF_INET
import org.pingless.linux.kernel.AF_INET6
import org.pingless.linux.kernel.Posix
import org.pingless.measure.AppSocket
import java.net.InetAddress
import java.net.InetSocketAddress
import java.nio.ByteBuffer

/** What tells a socket from the others in its namespace, which has one address: its port, and for TCP its peer. */
internal data class SocketName(val port: Int, val tcpPeer: InetSocketAddress?) {
    companion object {
        /** For a socket that can never send to the TUN. */
        val FOREIGN = SocketName(0, null)

        private const val SOL_SOCKET = 1
        private const val SO_PEERNAME = 28
        private const val SO_PROTOCOL = 38
        private const val TCP = 6
        private const val UDP = 17

        fun of(socket: AppSocket) = SocketName(socket.local.port, socket.remote.takeIf { socket.isTcp })

        /** Reads the name of the socket [fd]. Null if it is not yet bound or connecting. */
        fun read(fd: Int): SocketName? {
            val bytes = ByteArray(28)
            if (Posix.getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, bytes, intArrayOf(4)) < 0) return null
            val protocol = bytes[0].toInt()
            if (protocol != TCP && protocol != UDP) return FOREIGN
            if (Posix.getsockname(fd, bytes, intArrayOf(bytes.size)) < 0) return null
            val local = address(bytes) ?: return FOREIGN
            if (local.address.isLoopbackAddress) return FOREIGN
            if (local.port == 0) return null
            if (protocol == UDP) return SocketName(local.port, null)
            // Unlike getpeername, this option answers while the socket is still connecting. It wants the exact size.
            val size = intArrayOf(if (bytes[0].toInt() == AF_INET) 16 else 28)
            if (Posix.getsockopt(fd, SOL_SOCKET, SO_PEERNAME, bytes, size) < 0) return null
            return SocketName(local.port, address(bytes))
        }

        /** Parses a `sockaddr`. Java turns a mapped address into the IPv4 one, as the kernel does on the wire. */
        private fun address(bytes: ByteArray): InetSocketAddress? {
            val address = when (bytes[0].toInt()) {
                AF_INET -> bytes.copyOfRange(4, 8)
                AF_INET6 -> bytes.copyOfRange(8, 24)
                else -> return null
            }
            return InetSocketAddress(InetAddress.getByAddress(address), ByteBuffer.wrap(bytes).getChar(2).code)
        }
    }
}
