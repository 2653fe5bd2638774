package org.pingless.relay.tcp

import org.pingless.relay.wire.TcpSegment
import kotlin.test.Test
import kotlin.test.assertEquals

class SegmentSizesTest {
    private fun sizes(mss: Int, pathPayload: Int = 1448, isForwarded: Boolean = false): SegmentSizes {
        val syn = TcpSegment().apply {
            maxSegmentSize = mss
            hasTimestamps = true
        }
        return SegmentSizes.of(Opening(syn, isForwarded), pathPayload, linkPayload = 1448)
    }

    @Test
    fun `an app's segments fit its own limit and the path to the server`() = assertEquals(
        listOf(1460, 1412, 1200, 536, 48),
        listOf(sizes(1460), sizes(1460, pathPayload = 1400), sizes(1200), sizes(0), sizes(1)).map { it.fromApp },
    )

    @Test
    fun `a TUN that is wider than the link keeps its large segments`() {
        assertEquals(9960, sizes(9960, pathPayload = 1400).fromApp)
        assertEquals(65_495, sizes(65_495).toApp)
    }

    @Test
    fun `downloads come in large segments, unless another link lies before the app`() =
        assertEquals(listOf(31_000, 1460), listOf(sizes(1460), sizes(1460, isForwarded = true)).map { it.toApp })
}
