package org.pingless.relay.wire

import org.pingless.relay.buffer.Slices
import org.pingless.relay.forSeeds
import org.pingless.relay.oneOf
import org.pingless.relay.relayMemory
import kotlin.test.Test
import kotlin.test.assertEquals

class ChecksumTest {
    @Test
    fun `the sum of any range is the naive one`() = forSeeds(2000) { random ->
        val bytes = random.nextBytes(1 + random.nextInt(random.oneOf(40, 200, 10_000)))
        val start = random.nextInt(bytes.size)
        val sum = PayloadChecksum(relayMemory(bytes.size).put(bytes)).of(start, bytes.size - start)
        assertEquals(naiveSum(bytes.copyOfRange(start, bytes.size)), sum)
    }

    @Test
    fun `no carry is lost in the largest packets`() {
        for (size in 65_500..65_575) {
            for (byte in listOf(0, 0x80, 0xfe, 0xff)) {
                val bytes = ByteArray(size) { byte.toByte() }
                assertEquals(naiveSum(bytes), PayloadChecksum(relayMemory(size).put(bytes)).of(0, size))
            }
        }
    }

    @Test
    fun `slices of odd lengths sum and copy as their concatenation`() = forSeeds(1000) { random ->
        val bytes = random.nextBytes(400)
        val memory = relayMemory(bytes.size).put(bytes)
        val slices = Slices()
        var joined = ByteArray(0)
        var end = 0
        repeat(random.nextInt(Slices.CAPACITY + 1)) {
            val start = random.oneOf(end % 300, random.nextInt(300))
            end = start + random.nextInt(100)
            slices.add(start, end - start)
            joined += bytes.copyOfRange(start, end)
        }
        assertEquals(naiveSum(joined) xor 0xffff, Checksum.finish(PayloadChecksum(memory).of(slices)))
        val length = random.nextInt(joined.size + 1)
        assertEquals(joined.take(length), slices.copy(memory, length).toList())
    }
}
