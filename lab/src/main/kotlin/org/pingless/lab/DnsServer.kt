package org.pingless.lab

import org.xbill.DNS.DClass
import org.xbill.DNS.Message
import org.xbill.DNS.Name
import org.xbill.DNS.OPTRecord
import org.xbill.DNS.Record
import org.xbill.DNS.Section
import org.xbill.DNS.Type
import java.io.DataInputStream
import java.io.DataOutputStream
import java.io.IOException
import java.net.DatagramPacket
import java.net.DatagramSocket
import java.net.InetSocketAddress
import java.net.ServerSocket
import java.net.Socket
import kotlin.concurrent.thread

/** Serves [names] on port 53, over UDP and TCP. What is not a DNS message gets no answer. */
internal class DnsServer(private val names: Names) {
    fun listen(addresses: List<String>) {
        warmUp()
        for (address in addresses.map { InetSocketAddress(it, 53) }) {
            val datagrams = DatagramSocket(address)
            val listener = ServerSocket().apply { bind(address) }
            thread(isDaemon = true) { serve(datagrams) }
            thread(isDaemon = true) {
                while (true) listener.accept().let { thread(isDaemon = true) { serve(it) } }
            }
        }
    }

    /** Loading classes would otherwise add milliseconds to the first answer. */
    private fun warmUp() {
        for (type in listOf(Type.A, Type.AAAA, Type.TXT)) {
            val question = Record.newRecord(Name.fromString("a.near.example.com."), type, DClass.IN)
            repeat(100) { answer(Message.newQuery(question).toWire(), overUdp = true) }
        }
    }

    private fun serve(socket: DatagramSocket) {
        wakePunctually()
        val buffer = ByteArray(MAX_MESSAGE)
        while (true) {
            val query = DatagramPacket(buffer, buffer.size)
            socket.receive(query)
            try {
                val answer = answer(buffer.copyOf(query.length), overUdp = true)
                socket.send(DatagramPacket(answer, answer.size, query.socketAddress))
            } catch (_: IOException) {
                continue
            }
        }
    }

    private fun serve(connection: Socket) = connection.use {
        try {
            connection.tcpNoDelay = true
            val input = DataInputStream(connection.getInputStream())
            val output = DataOutputStream(connection.getOutputStream().buffered())
            while (true) {
                val answer = answer(input.readNBytes(input.readUnsignedShort()), overUdp = false)
                output.writeShort(answer.size)
                output.write(answer)
                output.flush()
            }
        } catch (_: IOException) {
            // The client has finished.
        }
    }

    private fun answer(bytes: ByteArray, overUdp: Boolean): ByteArray {
        val query = Message(bytes)
        val answer = names.answer(query)
        if (query.opt != null) answer.addRecord(OPTRecord(MAX_DATAGRAM, 0, 0), Section.ADDITIONAL)
        return answer.toWire(if (overUdp) (query.opt?.payloadSize ?: 0).coerceIn(512, MAX_DATAGRAM) else MAX_MESSAGE)
    }

    private companion object {
        const val MAX_DATAGRAM = 1232
        const val MAX_MESSAGE = 65_535
    }
}
