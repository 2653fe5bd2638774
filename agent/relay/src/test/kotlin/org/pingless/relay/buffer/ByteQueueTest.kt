package org.pingless.relay.buffer

import org.pingless.relay.buffer.ChunkPool.Companion.CHUNK_SIZE
import org.pingless.relay.forSeeds
import org.pingless.relay.oneOf
import org.pingless.relay.relayMemory
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertTrue

class ByteQueueTest {
    @Test
    fun `queues that share a pool behave as arrays, and take the chunks they announce`() = forSeeds(60) { random ->
        val source = random.nextBytes(3 * CHUNK_SIZE)
        val memory = relayMemory(source.size + 24 * CHUNK_SIZE).put(source)
        val pool = ChunkPool(memory, source.size, 24)
        val queues = List(3) { ByteQueue(pool) }
        val models = Array(3) { ByteArray(0) }
        val slices = Slices()
        fun upTo(limit: Int) = minOf(limit, random.oneOf(0, 1, CHUNK_SIZE, limit, random.nextInt(limit + 1)))
        repeat(200) {
            val index = random.nextInt(3)
            val queue = queues[index]
            val model = models[index]
            when (random.nextInt(6)) {
                0 -> models[index] = model.copyOfRange(upTo(model.size).also(queue::drop), model.size)

                1 -> models[index] = model.copyOf(upTo(model.size).also(queue::resize))

                else -> {
                    val position = model.size - upTo(minOf(model.size, CHUNK_SIZE))
                    val offset = random.nextInt(CHUNK_SIZE)
                    val length = upTo(2 * CHUNK_SIZE)
                    val missing = queue.chunksMissing(position + length)
                    assertEquals(position + length > queue.size + queue.spare, missing > 0)
                    if (missing > pool.free) return@repeat
                    val expectedUse = pool.used + missing
                    queue.put(position, offset, length)
                    assertEquals(expectedUse, pool.used)
                    val grown = model.copyOf(maxOf(model.size, position + length))
                    models[index] = source.copyInto(grown, position, offset, offset + length)
                }
            }
            assertEquals(models[index].size, queue.size)
            assertTrue(queue.spare < if (queue.size == 0) 1 else CHUNK_SIZE)
            val from = upTo(queue.size)
            queue.locate(from, queue.size - from, slices)
            assertTrue(models[index].copyOfRange(from, queue.size).contentEquals(slices.copy(memory, slices.size)))
        }
        queues.forEach { it.drop(it.size) }
        assertEquals(List(24) { source.size + it * CHUNK_SIZE }, List(pool.free) { pool.take() }.sorted())
    }
}
