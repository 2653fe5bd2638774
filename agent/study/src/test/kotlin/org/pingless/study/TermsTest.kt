package org.pingless.study

import com.squareup.wire.GrpcStatus
import org.pingless.schema.Kind
import org.pingless.store.CONNECT
import org.pingless.store.START_MS
import org.pingless.store.assertRefused
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertNull

class TermsTest : StudyScene() {
    private fun changeTerms(version: String, vararg domains: String) {
        server.terms = server.terms.copy(consent_version = version, domains = domains.asList())
    }

    private fun visit(vararg domains: String?, kind: Kind = Kind.KIND_TCP) {
        val record = CONNECT.copy(timeMs = device.clock.wallMs(), kind = kind, alpn = "h2")
        device.clock.uptimeMs += 1000
        device.append(*domains.map { device.attempt(record.copy(domain = it)) }.toTypedArray())
    }

    private fun storedRecords() = server.stored.flatMap { it.records() }

    @Test fun `changed terms pause uploads until they are accepted`() {
        val code = join().withdrawalCode
        device.measure(1)
        changeTerms("v2")
        assertRefused(StudyReason.CONSENT_CHANGED) { participant.upload() }
        assertEquals(Standing.CONSENT_CHANGED to "v1", membership.run { standing to terms.consent_version })
        device.measure(2)
        device.clock.uptimeMs += 86_400_000
        assertEquals(emptyList(), callsOf { assertNull(participant.uploadIfDue()) })
        assertEquals(
            listOf("GetStudy"),
            callsOf {
                assertRefused(StudyReason.CONSENT_CHANGED) { participant.upload() }
            },
        )
        assertEquals("v1", server.enrolments.values.single().consent_version)

        assertEquals(code, participant.join(membership.link, participant.fetchTerms(membership.link)).withdrawalCode)
        assertEquals(2, participant.uploadIfDue()?.sentRecords)
        assertEquals(listOf(1, 2), server.storedPorts)
    }

    @Test fun `terms that are changed back need no new yes`() {
        join()
        device.measure(1)
        changeTerms("v2")
        participant.fetchTerms(server.link)
        assertEquals(Standing.CONSENT_CHANGED, membership.standing)
        changeTerms("v1")
        assertEquals(1, participant.upload().sentRecords)
        assertEquals(Standing.ACTIVE, membership.standing)
    }

    @Test fun `after the end nothing is sent or kept for the study, and leaving works`() {
        join()
        device.measure(1)
        server.terms = server.terms.copy(ended = true)
        assertRefused(StudyReason.STUDY_ENDED) { participant.upload() }
        device.measure(2)
        device.clock.uptimeMs += 86_400_000
        val calls = callsOf {
            assertNull(participant.uploadIfDue())
            assertNull(participant.identifyNetwork("wifi"))
            assertNull(participant.nextUpload())
        }
        assertEquals(Standing.ENDED to emptyList(), membership.standing to calls)

        server.terms = server.terms.copy(ended = false)
        participant.upload()
        assertEquals(listOf(1), server.storedPorts)
        server.terms = server.terms.copy(ended = true)
        participant.leave()
        assertEquals(emptyList(), server.stored)
    }

    @Test fun `past the end by its own clock the device asks first, and the server decides`() {
        server.terms = server.terms.copy(ends_at_s = START_MS / 1000 - 1)
        join()
        device.measure(1)
        assertEquals(listOf("GetStudy", "Upload"), callsOf { participant.upload() })
        device.measure(2)
        server.terms = server.terms.copy(ended = true)
        assertEquals(listOf("GetStudy"), callsOf { assertRefused(StudyReason.STUDY_ENDED) { participant.upload() } })
    }

    @Test fun `a wrong invitation has a reason of its own, and the right one is remembered`() {
        server.terms = server.terms.copy(invitation_required = true)
        val bare = JoinLink(server.link.grpc, server.link.web, "")
        assertRefused(StudyReason.INVITATION_REFUSED) { participant.join(bare, server.terms) }
        assertNull(participant.membership)
        join()
        assertEquals(Standing.ACTIVE, participant.join(bare, server.terms).standing)
    }

    @Test fun `a list of domains withholds every other name, and its address`() {
        changeTerms("v1", "example.com")
        join()
        visit("example.com", "a.b.example.com", "notexample.com", "example.com.example.net", null)
        visit("example.org", kind = Kind.KIND_DNS)
        participant.upload()
        assertEquals(
            listOf("example.com" to 443, "a.b.example.com" to 443) + List(3) { null to 0 } + (null to 443),
            storedRecords().map { it.domain to it.port },
        )
        assertEquals(
            listOf(false, false, true, true, true, false),
            storedRecords().map {
                it.address.isAnyLocalAddress
            },
        )
        assertEquals(setOf("example.com", "a.b.example.com", "h2"), server.stored.single().strings.toSet())
    }

    @Test fun `records that wait through a change keep to both lists, numbered already or not`() {
        changeTerms("v1", "both.example", "old.example")
        join()
        val names = arrayOf("both.example", "old.example", "new.example")
        visit(*names)
        device.append(device.covered(100_000))
        val before = checkNotNull(participant.nextUpload())
        changeTerms("v2", "both.example", "new.example")
        assertRefused(StudyReason.CONSENT_CHANGED) { participant.upload() }
        visit(*names)
        join()
        visit(*names)
        participant.upload()
        val both = listOf("both.example", null, null)
        assertEquals(both + both + listOf("both.example", null, "new.example"), storedRecords().map { it.domain })
        assertFalse(server.sendings.any { "old.example" in it.batch.utf8() })
        assertEquals(before.records.map { it.unnamed() }, server.stored.first().records().map { it.unnamed() })
        assertEquals(listOf(1), server.stored.first().coverage.map { it.duration_s })
    }

    @Test fun `a server restored to before the joining, a consent or a batch gets what is waiting`() {
        val beforeJoining = server.backUp()
        server.terms = server.terms.copy(invitation_required = true)
        val code = join().withdrawalCode
        val beforeConsent = server.backUp()
        changeTerms("v2")
        join()
        val beforeBatch = server.backUp()
        listOf(beforeBatch, beforeConsent, beforeJoining).forEachIndexed { index, restore ->
            device.measure(99)
            participant.upload()
            restore()
            device.measure(index + 1)
            participant.upload()
            assertEquals(listOf(index + 1), server.storedPorts)
        }
        assertEquals(WithdrawalCode.hash(code), server.enrolments.values.single().withdrawal_code_hash)
    }

    @Test fun `a withdrawn device never enrols itself again, even with a server that has forgotten`() {
        val restore = server.backUp()
        join()
        device.measure(1)
        server.refuseWith = GrpcStatus.PERMISSION_DENIED
        assertRefused(StudyReason.WITHDRAWN) { participant.upload() }
        server.refuseWith = null
        restore()
        assertRefused(StudyReason.NOT_ENROLLED) { participant.upload() }
        assertEquals(Standing.WITHDRAWN to 0, membership.standing to server.enrolments.size)
    }
}
