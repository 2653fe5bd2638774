package org.pingless.study

import org.pingless.schema.NetworkType
import org.pingless.schema.Session
import org.pingless.store.CONNECT
import org.pingless.store.RecordWriter
import kotlin.test.Test
import kotlin.test.assertEquals

/** A phone has a signal strength only while its screen is on. */
class SignalPrivacyTest : StudyScene() {
    @Test fun `an upload tells of the signal only at its records`() {
        join()
        val wifi = Session(network = NetworkType.NETWORK_TYPE_WIFI)
        RecordWriter(device::openStore, device.clock, wifi.copy(signal_dbm = -50), onFailure = { throw it }).use {
            // No record is made at the second -50 and at -70, or in the gaps around them.
            val signals = listOf(-50, null, -50, null, -70, null, -50, null)
            for ((step, signalDbm) in signals.withIndex()) {
                it.changeSignal(signalDbm)
                device.clock.uptimeMs += 10_000
                if (step in listOf(0, 1, 6, 7)) it.submit(CONNECT.copy(timeMs = device.clock.wallMs()))
                it.flush()
            }
        }
        participant.upload()

        val batch = server.stored.single()
        assertEquals(listOf(wifi.copy(id = 1, signal_dbm = -50), wifi.copy(id = 2)), batch.sessions)
        assertEquals(listOf(1, 2, 1, 2), batch.columns?.session)
        assertEquals(listOf(2 to 80), batch.coverage.map { it.session to it.duration_s })
    }
}
