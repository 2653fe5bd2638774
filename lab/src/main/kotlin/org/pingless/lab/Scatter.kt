package org.pingless.lab

import java.net.InetAddress
import java.util.SplittableRandom

/**
 * One direction's delays for the scattered addresses. Each address has a round trip of its own, from 10 to 150 ms,
 * and each packet waits a further 3 ms on average, though never so long that a later one overtakes it.
 */
internal class Scatter(scattered: Host) {
    private val prefixes = scattered.addresses.map { prefix ->
        val (address, bits) = prefix.split('/')
        InetAddress.getByName(address).address.copyOf(bits.toInt() / 8)
    }
    private val jitter = SplittableRandom(1)
    private val lastDue = HashMap<Int, Long>()

    /** Null if the address at [addressOffset] is not one of them. */
    fun delayNanos(packet: Packet, addressOffset: Int): Long? {
        val prefix = prefixes[if (packet.isIpv6) 1 else 0]
        if (!packet.copy(addressOffset, prefix.size).contentEquals(prefix)) return null
        val key = packet.copy(addressOffset, packet.addressSize).contentHashCode()
        val distance = SplittableRandom(key.toLong()).nextLong(5_000_000, 75_000_000)
        val now = System.nanoTime()
        val due = now + distance + (jitter.nextExponential() * MEAN_JITTER_NANOS).toLong()
        return checkNotNull(lastDue.merge(key, due) { last, _ -> maxOf(due, last + SPACING_NANOS) }) - now
    }

    private companion object {
        const val MEAN_JITTER_NANOS = 3_000_000
        const val SPACING_NANOS = 50_000
    }
}
