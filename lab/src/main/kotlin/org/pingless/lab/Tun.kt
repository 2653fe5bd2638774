package org.pingless.lab

import com.sun.jna.Memory
import com.sun.jna.Native
import java.io.IOException

/** A new TUN device. It goes on working when it is moved to another namespace. One thread may read it. */
internal class Tun(name: String) {
    private val descriptor = Libc.open("/dev/net/tun", O_RDWR or O_NONBLOCK or O_CLOEXEC)
    private val pollRequest = Memory(8)
    private val timeout = Memory(16)

    init {
        val request = Memory(40).apply {
            clear()
            setString(0, name)
            setShort(16, IFF_TUN_WITHOUT_HEADER)
        }
        if (descriptor < 0 || Libc.ioctl(descriptor, TUNSETIFF, request) < 0) {
            throw IOException("cannot make a TUN device: ${Libc.strerror(Native.getLastError())}")
        }
        pollRequest.setInt(0, descriptor)
        pollRequest.setShort(4, POLLIN)
    }

    /** Returns false if no packet is waiting. */
    fun read(packet: Packet): Boolean {
        packet.size = Libc.read(descriptor, packet.memory, packet.memory.size()).toInt()
        return packet.size > 0
    }

    /** A packet that the kernel refuses is lost, as on a link that is down. */
    fun write(packet: Packet) {
        Libc.write(descriptor, packet.memory, packet.size.toLong())
    }

    fun awaitPacket() {
        Libc.ppoll(pollRequest, 1, null, null)
    }

    fun awaitPacket(timeoutNanos: Long) {
        timeout.setLong(0, 0)
        timeout.setLong(8, timeoutNanos)
        Libc.ppoll(pollRequest, 1, timeout, null)
    }

    private companion object {
        const val O_RDWR = 2
        const val O_NONBLOCK = 0x800
        const val O_CLOEXEC = 0x80000
        const val TUNSETIFF = 0x400454caL
        const val IFF_TUN_WITHOUT_HEADER: Short = 0x1001
        const val POLLIN: Short = 1
    }
}
