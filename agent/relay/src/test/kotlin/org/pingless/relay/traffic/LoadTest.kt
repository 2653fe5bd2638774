package org.pingless.relay.traffic

import org.pingless.relay.api.Busyness.HEAVY
import org.pingless.relay.api.Busyness.IDLE
import org.pingless.relay.api.Busyness.LIGHT
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertTrue

class LoadTest {
    @Test fun `a download is heavy within half a second on any link, and over when it has ended`() {
        for (megabits in listOf(0.95, 5.0, 50.0, 950.0)) {
            onLink {
                assertEquals(IDLE, download)
                val flow = stream().apply { receive(megabits, 520) }
                assertEquals(HEAVY to IDLE, download to upload, "$megabits")
                flow.hasEnded = true
                pass(1)
                assertEquals(IDLE, download, "$megabits")
            }
        }
    }

    @Test fun `a slow link that delivers in lumps stays heavy between them`() = onLink {
        stream().receive(0.95, 3000, lump = 24_000)
        pass(190)
        assertEquals(HEAVY, download)
    }

    @Test fun `many short flows that fill a link are heavy together`() = onLink {
        repeat(8) { stream().receive(1.0, 120) }
        assertEquals(HEAVY, download)
    }

    @Test fun `bursts on a link with room to spare are light, unless a few happen to be even`() = onLink {
        val flows = List(6) { stream() }
        val marks = List(60) { number ->
            flows[number % 6].run {
                wrote(500, now)
                pass(40)
                receive(100.0, listOf(1, 1, 25, 2, 1, 1, 9)[number % 7])
            }
            download
        }
        assertTrue(marks.count { it == LIGHT } >= 55, "$marks")
    }

    @Test fun `small fetches one after another leave the link idle for the next`() = onLink {
        repeat(50) {
            assertEquals(IDLE, download)
            stream().apply { receive(10.0, 20) }.apply { hasEnded = true }.end()
        }
    }

    @Test fun `a voice call and a server that pushes are light, and the link is idle a second later`() = onLink {
        val (call, pushes) = datagrams() to stream()
        repeat(10) {
            pushes.receive(100.0, 3)
            at(0.08, 500, lump = 200) {
                call.sent(it, now)
                call.received(it, now)
                assertEquals(LIGHT, download)
            }
        }
        assertEquals(LIGHT, upload)
        pass(1000)
        assertEquals(IDLE to IDLE, download to upload)
    }

    @Test fun `a download that waits for a lost packet is heavy while the kernel still hears of it`() = onLink {
        stream().receive(5.0, 2000)
        pass(900)
        quietMs = 4
        assertEquals(HEAVY, download)
        pass(1)
        quietMs = 900
        assertEquals(LIGHT, download)
    }

    @Test fun `a download that is cut off is heavy until its queue has drained`() = onLink {
        rttUs = 600_000
        stream().apply { receive(5.0, 2000) }.end()
        pass(590)
        assertEquals(HEAVY, download)
        pass(20)
        assertEquals(IDLE, download)
    }

    @Test fun `an upload is heavy while its bytes wait in the socket, unless the path is dead`() = onLink {
        val flow = stream().apply { wrote(400_000, now) }
        unacknowledged = 400_000
        pass(2000)
        assertEquals(IDLE to HEAVY, download to upload)
        flow.delivered(100_000, now)
        pass(4000)
        assertEquals(HEAVY, upload)
        pass(2000)
        assertEquals(IDLE, upload)
    }

    @Test fun `datagrams that were sent may be in a queue for a second, and acknowledgements are no load`() = onLink {
        val flow = datagrams()
        at(100.0, 1000) {
            flow.received(it, now)
            flow.sent(40, now)
        }
        assertEquals(HEAVY to IDLE, download to upload)
        at(100.0, 10) { flow.sent(it, now) }
        pass(900)
        assertEquals(HEAVY, upload)
        pass(200)
        assertEquals(IDLE, upload)
    }

    @Test fun `neither the host's own servers nor the last network count`() = onLink {
        stream(crossesLink = false).receive(100.0, 1000)
        assertEquals(IDLE, download)
        stream().apply { receive(100.0, 1000) }.end()
        meter.onNewNetwork(now)
        assertEquals(IDLE, download)
    }
}
