package org.pingless.relay.datagram

import org.pingless.relay.api.RelayObserver
import org.pingless.relay.api.RelaySettings
import org.pingless.relay.flow.RelayContext
import org.pingless.relay.kernel.Kernel
import org.pingless.relay.kernel.NativeMemory
import org.pingless.relay.loop.EventLoop
import org.pingless.relay.wire.Endpoint
import kotlin.test.AfterTest
import kotlin.test.Test
import kotlin.test.assertEquals

class PeerMetersTest {
    private val memory = NativeMemory(4 shl 20)

    @AfterTest fun free() = memory.close()

    @Test fun `however many ports talk to crowds, each adds only two flows beyond the limit`() {
        EventLoop(Kernel(memory)).use { loop ->
            val context = RelayContext(loop, RelaySettings(), object : RelayObserver {})
            val added = List(300) { port ->
                val before = context.link.openFlows
                val meters = PeerMeters(context)
                repeat(40) { meters.of(Endpoint(port = port), Endpoint(low = 1, port = it)).sent(1, loop.now) }
                context.link.openFlows - before
            }
            assertEquals(33 to 2, added.first() to added.last())
        }
    }
}
