package org.pingless.store.stats

import org.pingless.store.cases
import org.pingless.store.recordOf
import kotlin.test.Test
import kotlin.test.assertEquals

class SamplesTest {
    @Test fun `the same times are samples as on the server`() = cases("samples").forEach { case ->
        val record = recordOf(case).withSamplesOnly()
        val samples = listOfNotNull(record.rttUs?.let { "rtt" }, record.tlsHandshakeUs?.let { "tls" })
        assertEquals(case["samples"], samples.joinToString(" "), "$case")
        assertEquals(record.tlsHandshakeUs, record.tlsFirstByteUs, "$case")
        assertEquals(if ("rtt" in samples) 1 else 0, Tally().apply { add(recordOf(case)) }.samples, "$case")
    }

    @Test fun `the same attempts are failures as on the server`() = cases("failures").forEach { case ->
        assertEquals(case["failure"].toBoolean(), Tally().apply { add(recordOf(case)) }.failures == 1L, "$case")
    }
}
