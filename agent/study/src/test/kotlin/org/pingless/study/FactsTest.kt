package org.pingless.study

import org.pingless.schema.Fact
import org.pingless.schema.Kind
import org.pingless.schema.Load
import org.pingless.store.CONNECT
import org.pingless.store.assertRefused
import kotlin.test.Test
import kotlin.test.assertEquals

/** A fact is sent only if the accepted text named it when it was measured, and still does when it is sent. */
class FactsTest : StudyScene() {
    private val both = listOf(Fact.FACT_LOAD, Fact.FACT_STUN)
    private val everything = listOf(Kind.KIND_TCP to Load.LOAD_HEAVY, Kind.KIND_STUN to Load.LOAD_HEAVY)
    private val connectAlone = listOf(Kind.KIND_TCP to Load.LOAD_UNSPECIFIED)

    private fun offer(version: String, facts: List<Fact>) {
        server.terms = server.terms.copy(consent_version = version, facts = facts)
    }

    private fun call() {
        val record = CONNECT.copy(timeMs = device.clock.wallMs(), load = Load.LOAD_HEAVY)
        device.clock.uptimeMs += 1000
        device.append(device.attempt(record), device.attempt(record.copy(kind = Kind.KIND_STUN)))
    }

    private fun uploaded(): List<Pair<Kind, Load>> {
        participant.upload()
        assertEquals(0L to 0L, membership.run { waitingRecords to lostRecords })
        return server.stored.flatMap { it.records() }.map { it.kind to it.load }
    }

    @Test fun `a later text does not disclose what was measured before it was accepted`() {
        join()
        call()
        offer("v2", both)
        participant.fetchTerms(server.link)
        call()
        join()
        call()
        assertEquals(connectAlone + connectAlone + everything, uploaded())
    }

    @Test fun `a narrower text reaches what waits, whether numbered, set aside or neither`() {
        offer("v1", both)
        join()
        call()
        offer("v2", emptyList())
        assertRefused(StudyReason.CONSENT_CHANGED) { participant.upload() }
        call()
        with(device.clock) { device.openStore().deleteOlderThan(wallMs(), wallMs()) }
        call()
        join()
        assertEquals(connectAlone + connectAlone + connectAlone, uploaded())
    }

    @Test fun `a server cannot add a fact under the version that was accepted`() {
        join()
        offer("v1", both)
        participant.fetchTerms(server.link)
        call()
        assertEquals(connectAlone, uploaded())
    }
}
