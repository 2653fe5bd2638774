package org.pingless.store.stats

import org.pingless.measure.Measurement
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.Load
import org.pingless.schema.LoadDirection
import org.pingless.schema.LoadDirection.LOAD_DIRECTION_DOWNLOAD
import org.pingless.schema.LoadDirection.LOAD_DIRECTION_UPLOAD
import org.pingless.schema.NetworkType.NETWORK_TYPE_CELLULAR
import org.pingless.schema.NetworkType.NETWORK_TYPE_WIFI
import org.pingless.schema.Session
import org.pingless.store.CONNECT
import org.pingless.store.cases
import kotlin.test.Test
import kotlin.test.assertEquals

class UnderLoadTest {
    private fun idle(domain: String, ms: Int) = CONNECT.copy(domain = domain, rttUs = ms * 1000L, load = Load.LOAD_IDLE)

    private fun loaded(domain: String, ms: Int, direction: LoadDirection = LOAD_DIRECTION_DOWNLOAD) =
        idle(domain, ms).copy(load = Load.LOAD_HEAVY, loadDirection = direction)

    private fun List<Measurement>.onWifi() = map { Observation(it, Session(network = NETWORK_TYPE_WIFI)) }

    @Test fun `the steps are the server's`() = cases("responsiveness").forEach {
        assertEquals(it["responsiveness"], Responsiveness.of(it.getValue("loaded_ms").toDouble()).name.lowercase())
    }

    @Test fun `each server is compared with itself and counts once, and the directions stay apart`() {
        val records = listOf(idle("a", 10), idle("b", 50), idle("c", 200)) +
            List(9) { loaded("a", 15) } + loaded("b", 350) + loaded("c", 300) + loaded("never idle", 5_000) +
            List(3) { loaded("a", 900, LOAD_DIRECTION_UPLOAD) }
        assertEquals(
            listOf(
                UnderLoad(
                    NETWORK_TYPE_WIFI,
                    LOAD_DIRECTION_DOWNLOAD,
                    11,
                    idleMs = 50.0,
                    loadedMs = 300.0,
                    addedMs = 100.0,
                ),
                UnderLoad(
                    NETWORK_TYPE_WIFI,
                    LOAD_DIRECTION_UPLOAD,
                    3,
                    idleMs = 10.0,
                    loadedMs = 900.0,
                    addedMs = 890.0,
                ),
            ),
            records.onWifi().underLoad(),
        )
    }

    @Test fun `it takes three loaded handshakes, and an idle one of the same kind on the same network`() {
        val loaded = List(3) { loaded("a", 300) }.onWifi()
        val idle = idle("a", 10)
        val unfit = listOf(
            idle.copy(load = Load.LOAD_LIGHT),
            idle.copy(load = Load.LOAD_UNSPECIFIED),
            idle.copy(flags = setOf(Flag.FLAG_RADIO_WAKE_UP)),
            idle.copy(flags = setOf(Flag.FLAG_SLEPT)),
            idle.copy(kind = Kind.KIND_QUIC),
            idle.copy(kind = Kind.KIND_DNS),
        ).onWifi() + Observation(idle, Session(network = NETWORK_TYPE_CELLULAR))
        assertEquals(emptyList(), (loaded + unfit).underLoad())
        assertEquals(emptyList(), (loaded.drop(1) + listOf(idle).onWifi()).underLoad())
        assertEquals(290.0, (loaded + unfit + listOf(idle).onWifi()).underLoad().single().addedMs)
    }
}
