package org.pingless.relay.wire

import org.pingless.relay.forSeeds
import org.pingless.relay.loop.SECOND
import org.pingless.relay.oneOf
import org.pingless.relay.wire.Reassembler.Result.COMPLETE
import org.pingless.relay.wire.Reassembler.Result.INCOMPLETE
import org.pingless.relay.wire.Reassembler.Result.MALFORMED
import kotlin.test.Test
import kotlin.test.assertEquals

class ReassemblerTest {
    private val feed = FragmentFeed()
    private val datagram = Datagram(ipv6 = false, host = 1, protocol = 17, id = 1)

    @Test
    fun `sixteen datagrams that differ in one field each are joined in any order`() = forSeeds(30) { random ->
        val sizes = (0 until 16).associate {
            Datagram(it and 1 == 0, 1 + (it shr 1 and 1), 16 + (it shr 2 and 1), it shr 3) to
                random.oneOf(65_535, random.nextInt(1500, 9000))
        }
        val step = random.oneOf(512, 1232, 1480)
        val fragments = sizes.flatMap { (datagram, size) -> (0 until size step step).map { datagram to it } }
        val left = fragments.groupingBy { it.first }.eachCount().toMutableMap()
        for ((datagram, position) in fragments.shuffled(random)) {
            val size = sizes.getValue(datagram)
            val result = feed.add(datagram, position, minOf(step, size - position), more = position + step < size)
            assertEquals(if (left.merge(datagram, -1, Int::plus) == 0) COMPLETE else INCOMPLETE, result)
            if (result == COMPLETE) assertEquals(size, feed.packet.length)
        }
    }

    @Test
    fun `a fragment that overlaps or contradicts another ends the datagram`() {
        val contradictions = listOf(
            Triple(8, 16, true),
            Triple(0, 7, true),
            Triple(0, 0, true),
            Triple(0, 8, false),
            Triple(65_528, 8, false),
        )
        for ((position, length, more) in contradictions) {
            assertEquals(INCOMPLETE, feed.add(datagram, 16, 8, more = true))
            assertEquals(MALFORMED, feed.add(datagram, position, length, more))
        }
        for (more in listOf(true, false)) {
            assertEquals(INCOMPLETE, feed.add(datagram, 16, 8, more = false))
            assertEquals(MALFORMED, feed.add(datagram, 24, 8, more))
        }
    }

    @Test
    fun `old fragments are not joined to new ones`() {
        feed.add(datagram, 0, 8, more = true)
        feed.now += 6 * SECOND
        assertEquals(INCOMPLETE, feed.add(datagram, 8, 8, more = false))
    }

    @Test
    fun `a seventeenth datagram pushes out only the oldest`() {
        for (id in 0..16) {
            feed.now++
            feed.add(datagram.copy(id = id), 0, 8, more = true)
        }
        val results = (16 downTo 0).map { feed.add(datagram.copy(id = it), 8, 8, more = false) }
        assertEquals(List(16) { COMPLETE } + INCOMPLETE, results)
    }

    @Test
    fun `arbitrary fragments never make a false datagram`() = forSeeds(200) {
        FragmentFuzzer.fuzzerTestOneInput(it.nextBytes(1500))
    }
}
