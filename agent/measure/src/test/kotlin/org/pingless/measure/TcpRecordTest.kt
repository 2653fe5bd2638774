package org.pingless.measure

import org.pingless.relay.api.Handshake
import org.pingless.relay.api.PathResult
import org.pingless.schema.Flag
import org.pingless.schema.Flag.FLAG_AMBIGUOUS
import org.pingless.schema.Flag.FLAG_NO_ROUTE
import org.pingless.schema.Flag.FLAG_RETRANSMITTED
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.Timing
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertNull
import kotlin.test.assertTrue

class TcpRecordTest {
    private val unsampled = CONNECTED.copy(kernelRttUs = 0)

    private fun check(handshake: Handshake, outcome: Outcome, rttUs: Long?, timing: Timing?, vararg flags: Flag) {
        val record = recordsOf { connect(MAIL, handshake)?.closed(now) }.single()
        val expected = Measurement(record.timeMs, Kind.KIND_TCP, SERVER, 443, outcome, MAIL.app, rttUs = rttUs).copy(
            timing = timing ?: Timing.TIMING_UNSPECIFIED,
            waitUs = (handshake.waitNanos / 1000).takeIf { it > 0 },
            flags = flags.toSet(),
        )
        assertEquals(expected, record)
    }

    @Test
    fun `a connection has the kernel's time, also after a repeated SYN, or none`() {
        check(CONNECTED, Outcome.OUTCOME_OK, 20_000, Timing.TIMING_KERNEL_TCP)
        val repeated = CONNECTED.copy(retransmitted = true)
        check(repeated, Outcome.OUTCOME_OK, 20_000, Timing.TIMING_KERNEL_TCP, FLAG_RETRANSMITTED)
        check(repeated.copy(kernelRttUs = 0), Outcome.OUTCOME_OK, null, null, FLAG_RETRANSMITTED, FLAG_AMBIGUOUS)
    }

    @Test
    fun `a refusal has the relay's time unless the SYN was repeated`() {
        val refused = unsampled.copy(result = PathResult.REFUSED)
        check(refused, Outcome.OUTCOME_REFUSED, 21_000, Timing.TIMING_EVENT_LOOP)
        val repeated = refused.copy(retransmitted = true)
        check(repeated, Outcome.OUTCOME_REFUSED, null, null, FLAG_RETRANSMITTED, FLAG_AMBIGUOUS)
    }

    @Test
    fun `a missing route is told from a router's refusal`() {
        check(unsampled.copy(result = PathResult.UNREACHABLE), Outcome.OUTCOME_UNREACHABLE, null, null)
        check(unsampled.copy(result = PathResult.NO_ROUTE), Outcome.OUTCOME_UNREACHABLE, null, null, FLAG_NO_ROUTE)
    }

    @Test
    fun `silence is a timeout only if the app waited for a second`() {
        val silent = unsampled.copy(result = PathResult.UNANSWERED, abandoned = true, waitNanos = 0)
        check(silent, Outcome.OUTCOME_ABORTED, null, null)
        check(silent.copy(waitNanos = 900 * MS), Outcome.OUTCOME_ABORTED, null, null)
        check(silent.copy(waitNanos = 1000 * MS), Outcome.OUTCOME_TIMEOUT, null, null)
        check(CONNECTED.copy(abandoned = true), Outcome.OUTCOME_ABORTED, 20_000, Timing.TIMING_KERNEL_TCP)
    }

    @Test
    fun `each attempt has one record with its own socket's owner, in whatever order they settle`() = forSeeds(20) {
        val owners = List(200) { _ -> listOf(MAIL, CHAT, BROWSER, null).random(it) }
        val records = recordsOf {
            val attempts = owners.mapIndexed { i, owner -> recorder.connecting(socket(owner, SERVER, 100 + i), now) }
            attempts.shuffled(it).forEach { attempt -> checkNotNull(attempt).settled(CONNECTED) }
        }
        assertEquals(owners.map { owner -> owner?.app }, records.sortedBy(Measurement::port).map(Measurement::app))
    }

    @Test
    fun `a late look-up is not made, and the record keeps the time of the SYN`() {
        val before = System.currentTimeMillis()
        val record = recordsOf {
            now = System.nanoTime() - 600_000 * MS
            connect(MAIL)
        }.single()
        assertNull(record.app)
        assertTrue(record.timeMs + 600_000 in before - 60_000..System.currentTimeMillis() + 60_000)
    }

    @Test
    fun `payload that is no handshake is not asked for again`() {
        recordsOf { assertEquals(0, connect(MAIL)?.apply { stream(true, ByteArray(9)) }?.wantedBytes()) }
    }
}
