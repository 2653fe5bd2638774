package org.pingless.measure

import org.pingless.relay.api.Busyness
import org.pingless.relay.api.FlowCounts
import org.pingless.relay.api.FlowObserver
import org.pingless.relay.api.LinkLoad
import org.pingless.relay.api.Speed
import org.pingless.relay.api.TrafficGauge
import org.pingless.schema.Kind
import org.pingless.schema.Load
import org.pingless.schema.LoadDirection
import org.pingless.schema.Timing
import java.util.concurrent.CompletableFuture
import kotlin.test.Test
import kotlin.test.assertEquals

class FlowTest {
    private class Gauge(var load: LinkLoad = LinkLoad(Busyness.IDLE, Busyness.IDLE)) : TrafficGauge {
        var open = emptyList<FlowCounts>()

        override fun load() = load

        override fun flows(): CompletableFuture<List<FlowCounts>> = CompletableFuture.completedFuture(open)
    }

    private fun FlowObserver.counts(bytesDown: Long, speed: Speed? = null, nanos: Long = System.nanoTime()) =
        FlowCounts(this, 100, bytesDown, upload = null, speed, nanos, isOver = false)

    @Test fun `an attempt has the load of the busier direction as it began`() {
        val records = recordsOf {
            val gauge = Gauge().also(recorder::started)
            resolve(MAIL, "a.example")
            gauge.load = LinkLoad(Busyness.HEAVY, Busyness.LIGHT)
            val first = checkNotNull(connect(MAIL))
            gauge.load = LinkLoad(Busyness.LIGHT, Busyness.LIGHT)
            first.closed(now)
            connect(MAIL)
        }
        val expected = listOf(
            Load.LOAD_IDLE to LoadDirection.LOAD_DIRECTION_UNSPECIFIED,
            Load.LOAD_HEAVY to LoadDirection.LOAD_DIRECTION_DOWNLOAD,
            Load.LOAD_LIGHT to LoadDirection.LOAD_DIRECTION_BOTH,
        )
        assertEquals(expected, records.map { it.load to it.loadDirection })
    }

    @Test fun `however much a connection carries, it gives one transfer, with a step and its own time`() {
        val scene = Scene()
        scene.resolve(MAIL, "video.example")
        with(checkNotNull(scene.connect(MAIL))) {
            closed(scene.now)
            carried(counts(2_000_000, Speed(19_123, 210_000)))
            carried(counts(9_000_000, Speed(31_000, 210_000)))
        }
        val (_, connect, transfer) = scene.finish().also { assertEquals(3, it.size) }
        val expected = connect.copy(
            kind = Kind.KIND_TRANSFER,
            rttUs = 210_000,
            timing = Timing.TIMING_KERNEL_TCP,
            waitUs = null,
            loadDirection = LoadDirection.LOAD_DIRECTION_DOWNLOAD,
            goodputKbps = 10_000,
        )
        assertEquals(expected, transfer)
        assertEquals(listOf(100L to 2_000_000L, 0L to 7_000_000L), scene.progress.map { it.bytesUp to it.bytesDown })
        assertEquals(MAIL.app to "video.example", scene.progress.last().flow.run { app to domain })
    }

    @Test fun `datagrams that are not QUIC may be a call, and give bytes but no record`() {
        val scene = Scene()
        with(checkNotNull(scene.recorder.exchanging(scene.socket(CHAT, SERVER, 50_000), scene.now))) {
            carried(counts(2_000_000, Speed(2_000)))
        }
        assertEquals(emptyList(), scene.finish())
        assertEquals(CHAT.app to FlowProtocol.UDP, scene.progress.single().flow.run { app to protocol })
    }

    @Test fun `the live flows are the open connections and the recent datagrams, without DNS`() {
        val scene = Scene()
        val gauge = Gauge().also(scene.recorder::started)
        val longAgo = System.nanoTime() - 61_000 * MS
        fun exchange(port: Int) = checkNotNull(scene.recorder.exchanging(scene.socket(CHAT, SERVER, port), scene.now))
        gauge.open = listOf(
            checkNotNull(scene.connect(MAIL)).counts(1, nanos = longAgo),
            checkNotNull(scene.connect(scene.socket())).counts(1),
            exchange(5000).counts(1),
            exchange(5001).counts(1, nanos = longAgo),
        )
        scene.finish()
        assertEquals(
            listOf(MAIL.app to 443, CHAT.app to 5000),
            scene.recorder.liveFlows().join().map {
                it.app to
                    it.port
            },
        )
    }
}
