package org.pingless.relay.tcp

import org.pingless.relay.forSeeds
import org.pingless.relay.oneOf
import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertTrue

class TcpModelTest {
    /** Half of the runs first come to rest with the connections open, which they can only do without a deadline. */
    private fun Simulation.complete(connections: Int, scale: Int = 1, bulk: Boolean = false) = apply {
        val closing = random.nextBoolean()
        repeat(connections) { open(closing, scale, bulk) }
        run()
        if (!closing) {
            transfers.forEach { it.assertDelivered() }
            assertEquals(0, rig.pool.used, "chunks held by idle connections")
            transfers.forEach { it.close() }
            run()
        }
        transfers.forEach { it.assertFinished() }
        assertEquals(rig.pool.capacity, List(rig.pool.free) { rig.pool.take() }.toSet().size, "chunks in the pool")
    }

    private fun badLink(random: Random, chunks: Int, shrinking: Double = 0.0) = Simulation(
        random,
        chunks,
        loss = random.oneOf(0.0, 0.02, 0.1),
        duplication = random.oneOf(0.0, 0.1),
        reordering = random.oneOf(0.0, 0.02, 0.3),
        shrinking = shrinking,
    )

    @Test
    fun `on a clean link neither side sends anything twice`() = forSeeds(200) { random ->
        val world = Simulation(random, chunks = 160).complete(connections = 1, scale = random.oneOf(1, 5))
        assertEquals(0, world.rig.workspace.retransmissions)
        assertEquals(0, world.transfers.single().app.retransmissions)
    }

    @Test
    fun `streams survive loss, duplication and reordering`() {
        var retransmissions = 0L
        forSeeds(300) { retransmissions += badLink(it, 160).complete(connections = 2).rig.workspace.retransmissions }
        assertTrue(retransmissions > 1000, "the link was too kind: $retransmissions")
    }

    @Test
    fun `streams survive a window that shrinks`() = forSeeds(300) { random ->
        badLink(random, chunks = 96, shrinking = random.oneOf(0.01, 0.2)).complete(connections = 1)
    }

    @Test
    fun `connections share a pool that is too small for them`() {
        var exhausted = 0
        forSeeds(100) { random ->
            val world = badLink(random, chunks = random.oneOf(1, 2, 5, 16))
            world.complete(connections = 6, bulk = random.nextInt(3) == 0)
            if (world.rig.pool.peak == world.rig.pool.capacity) exhausted++
        }
        assertTrue(exhausted > 50, "the pool ran out in only $exhausted runs")
    }

    @Test
    fun `arbitrary segments break nothing`() = forSeeds(1000) { TcpFuzzer.fuzzerTestOneInput(it.nextBytes(1000)) }
}
