package org.pingless.store

import org.junit.Rule
import org.junit.Test
import org.junit.rules.TemporaryFolder
import org.pingless.measure.Flow
import org.pingless.measure.FlowProgress
import org.pingless.measure.FlowProtocol
import org.pingless.relay.api.Speed
import org.pingless.schema.NetworkType.NETWORK_TYPE_CELLULAR
import org.pingless.schema.NetworkType.NETWORK_TYPE_WIFI
import org.pingless.schema.Session
import kotlin.test.assertEquals
import kotlin.test.assertFalse

class FlowsTest {
    @get:Rule val folder = TemporaryFolder()
    private val device by lazy { TestDevice(folder.root, capacity = 5_000) }
    private val wifi = OpenSession(Session(network = NETWORK_TYPE_WIFI))
    private val flow =
        Flow(7, START_MS + 5, START_MS + 9, FlowProtocol.QUIC, CONNECT.app, "=a.example", CONNECT.address, 443)

    private fun whole(flow: Flow) = Entry.Carried(FlowProgress(flow.copy(bytesUp = 1), 1, 0), wifi, device.clock.now())

    private fun csv() = buildString { device.openStore().writeFlowsCsv(this) }.trimEnd().lines()

    @Test fun `a flow has a row for each hour and kind of network, and they add up by app`() {
        var total = flow
        fun carry(afterMs: Long, bytes: Long, session: OpenSession = wifi) {
            total = total.copy(lastMs = START_MS + afterMs, bytesDown = total.bytesDown + bytes, download = Speed(900))
            device.append(Entry.Carried(FlowProgress(total, 0, bytes), session, device.clock.now()))
        }
        carry(1000, 5_000_000_000)
        carry(2000, 20)
        carry(HOUR_MS, 300)
        carry(HOUR_MS, 4000, OpenSession(Session(network = NETWORK_TYPE_CELLULAR)))
        val expected = listOf(
            "\uFEFFtime,flow,protocol,app,domain,ip,port,network,bytes_up,bytes_down,upload_kbps,download_kbps",
            "2027-01-15T08:00:00.005Z,7,quic,mail,'=a.example,198.51.100.7,443,wifi,0,5000000020,,900",
            "2027-01-15T09:00:00.000Z,7,quic,mail,'=a.example,198.51.100.7,443,wifi,0,300,,900",
            "2027-01-15T09:00:00.000Z,7,quic,mail,'=a.example,198.51.100.7,443,cellular,0,4000,,900",
        )
        assertEquals(expected, csv())
        assertEquals(
            listOf(
                DataUse(START_MS, "mail", NETWORK_TYPE_WIFI, 0, 5_000_000_020),
                DataUse(START_MS + HOUR_MS, "mail", NETWORK_TYPE_WIFI, 0, 300),
                DataUse(START_MS + HOUR_MS, "mail", NETWORK_TYPE_CELLULAR, 0, 4000),
            ),
            device.openStore().dataUse(START_MS, START_MS + 2 * HOUR_MS, HOUR_MS),
        )
    }

    @Test fun `retention and erasing leave no trace of a flow`() {
        val later = flow.copy(timeMs = START_MS + HOUR_MS, domain = "later.example")
        device.append(*Array(4_500) { whole(flow.copy(id = it.toLong())) }, whole(later))
        device.openStore().deleteOlderThan(START_MS + 1000)
        assertEquals(2 to false, csv().size to device.holds("a.example"))
        device.openStore().erase()
        assertFalse(device.holds("later.example"))
    }

    @Test fun `a full store drops its oldest flows, and counts no record as lost`() {
        device.append(*Array(5_001) { whole(flow.copy(id = it.toLong())) })
        assertEquals((51..5_000).toList(), csv().drop(1).map { it.split(',')[1].toInt() })
        assertEquals(0, device.openStore().droppedRecords)
    }

    private companion object {
        const val HOUR_MS = 3_600_000L
    }
}
