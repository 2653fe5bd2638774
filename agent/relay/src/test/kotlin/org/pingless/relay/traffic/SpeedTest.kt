package org.pingless.relay.traffic

import org.pingless.relay.api.Speed
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertNull

class SpeedTest {
    private fun assertMegabits(expected: Double, speed: Speed?) =
        assertEquals(expected, checkNotNull(speed).kbps / 1000.0, expected / 100)

    @Test fun `a megabyte has a speed, without its handshake or the server's thinking, and less has none`() = onLink {
        val flow = stream().apply { receive(20.0, 2) }
        flow.wrote(300, now)
        pass(40)
        flow.received(600, now)
        pass(300)
        flow.receive(20.0, 400)
        assertMegabits(20.0, flow.end().download)
        assertNull(stream().apply { receive(20.0, 300) }.end().download)
    }

    @Test fun `the pauses between a video's pieces do not count, and small answers never add up`() = onLink {
        val (video, chat) = stream() to stream()
        repeat(100) {
            chat.wrote(100, now)
            pass(40)
            chat.receive(20.0, 8)
        }
        repeat(3) {
            pass(2000)
            video.wrote(100, now)
            pass(40)
            video.receive(20.0, 500)
        }
        assertMegabits(20.0, video.end().download)
        assertNull(chat.end().download)
    }

    @Test fun `the wait for a lost packet counts, and so do the bytes that were behind it`() = onLink {
        val flow = stream().apply { receive(8.0, 1000) }
        pass(900)
        flow.afterReading(isAppFull = true, now)
        flow.receive(80.0, 100)
        flow.afterReading(isAppFull = false, now)
        assertMegabits(8.0, flow.end().download)
    }

    @Test fun `time in which the app did not read does not count, nor what piled up meanwhile`() = onLink {
        val flow = stream().apply { receive(8.0, 600) }
        flow.afterReading(isAppFull = true, now)
        pass(7000)
        flow.receive(1000.0, 20)
        flow.afterReading(isAppFull = false, now)
        pass(40)
        flow.receive(8.0, 600)
        assertMegabits(8.0, flow.end().download)
    }

    @Test fun `an app that always reads slowly gives no speed`() = onLink {
        val flow = stream().apply { receive(100.0, 10) }
        flow.afterReading(isAppFull = true, now)
        flow.receive(4.0, 4000)
        assertNull(flow.end().download)
    }

    @Test fun `an upload is timed by its acknowledgements, and has the sender's round trip`() = onLink {
        rttUs = 200_000
        val flow = stream().apply { wrote(2_000_000, now) }
        var total = 0L
        at(4.0, 4000) {
            total += it
            flow.delivered(total, now)
        }
        val counts = flow.end()
        assertMegabits(4.0, counts.upload)
        assertEquals(2_000_100L to 200_000, counts.bytesUp to counts.upload?.rttUs)
    }

    @Test fun `a late last acknowledgement does not slow an upload down`() = onLink {
        val flow = stream().apply { wrote(1_000_000, now) }
        var total = 0L
        at(80.0, 99) {
            total += it
            flow.delivered(total, now)
        }
        pass(40)
        flow.delivered(1_000_100, now)
        assertMegabits(80.0, flow.end().upload)
    }

    @Test fun `a download has a round trip only with timestamps and without pauses`() = onLink {
        fun rttOf(lump: Int) = checkNotNull(stream().apply { receive(2.0, 5000, lump) }.end().download).rttUs
        assertNull(rttOf(PACKET))
        rttUs = 180_000
        assertEquals(180_000, rttOf(PACKET))
        assertNull(rttOf(30_000))
    }

    @Test fun `datagrams have a speed, whatever their acknowledgements`() = onLink {
        val flow = datagrams()
        at(1.0, 9000) {
            flow.received(it, now)
            flow.sent(40, now)
        }
        flow.close(now)
        assertMegabits(1.0, reports.last().download)
        assertNull(reports.last().upload)
    }

    @Test fun `a long download is reported as it goes, and a trickle only after a quarter of an hour`() = onLink {
        val trickle = datagrams()
        stream().receive(2.0, 25_000)
        assertEquals(listOf(false, false), reports.map { it.isOver })
        assertMegabits(2.0, reports.first().download)
        reports.clear()
        repeat(20) {
            pass(60_000)
            trickle.sent(50, now)
        }
        assertEquals(listOf(14 * 50L), reports.filter { it.bytesDown == 0L }.map { it.bytesUp })
    }
}
