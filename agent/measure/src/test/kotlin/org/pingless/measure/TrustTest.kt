package org.pingless.measure

import org.pingless.relay.api.Handshake
import org.pingless.relay.api.PathResult
import org.pingless.schema.Flag
import org.pingless.schema.Outcome
import kotlin.test.Test
import kotlin.test.assertEquals

class TrustTest {
    /** The flags of a TCP, a TLS, a DNS and a QUIC attempt, each with [during] between its two halves. */
    private fun flagsWith(before: Scene.() -> Unit = {}, during: Scene.() -> Unit): Set<Set<Flag>> {
        val attempts = listOf<Scene.() -> Unit>(
            { recorder.connecting(socket(MAIL, SERVER, 443), now)?.also { during() }?.settled(CONNECTED) },
            {
                val connection = checkNotNull(connect(MAIL))
                connection.stream(true, record(22, clientHello()))
                during()
                connection.stream(false, record(22, serverHello()))
            },
            {
                val path = socket()
                send(path, query("a.example"))
                during()
                receive(path, answer("a.example"))
            },
            {
                val path = socket(MAIL, SERVER, 443)
                send(path, clientInitial(crypto(clientHello())))
                during()
                receive(path, serverInitial(ack(0)))
            },
        )
        return attempts.map { attempt -> recordsOf { apply(before).attempt() }.single().flags }.toSet()
    }

    private fun Scene.idle(seconds: Long) {
        asleepNanos += seconds * 1000 * MS
    }

    @Test fun `a change of network counts only during the attempt`() {
        assertEquals(setOf(setOf(Flag.FLAG_NETWORK_CHANGED)), flagsWith { recorder.onNetwork(false) })
        assertEquals(setOf(emptySet()), flagsWith(before = { recorder.onNetwork(false) }) { })
    }

    @Test fun `a sleep counts only during the attempt`() {
        assertEquals(setOf(setOf(Flag.FLAG_SLEPT)), flagsWith { idle(60) })
        assertEquals(setOf(emptySet()), flagsWith(before = { idle(60) }) { })
    }

    @Test fun `a timeout that spans a sleep or a change of network says so`() {
        val unanswered = Handshake(PathResult.UNANSWERED, true, 0, 5_000 * MS, 5_000 * MS, false)
        val events = mapOf<Flag, Scene.() -> Unit>(
            Flag.FLAG_SLEPT to { idle(60) },
            Flag.FLAG_NETWORK_CHANGED to { recorder.onNetwork(false) },
        )
        for ((flag, during) in events) {
            val records = recordsOf {
                now = System.nanoTime() - 1_000 * MS
                val connection = checkNotNull(recorder.connecting(socket(MAIL, SERVER, 443), now))
                send(socket(), query("a.example"))
                send(socket(MAIL, SERVER, 443), clientInitial(crypto(clientHello())))
                during()
                connection.settled(unanswered)
            }
            assertEquals(List(3) { Outcome.OUTCOME_TIMEOUT to true }, records.map { it.outcome to (flag in it.flags) })
        }
    }

    @Test fun `a time that is held until the device is on another network does not count for that one`() {
        val record = recordsOf {
            connect(MAIL)
            recorder.onNetwork(true)
        }.single()
        assertEquals(setOf(Flag.FLAG_NETWORK_CHANGED), record.flags)
    }

    @Test fun `a sleep while a timed connection sits unused does not spoil it`() {
        val record = recordsOf {
            val connection = checkNotNull(connect(MAIL))
            idle(60)
            connection.stream(true, "GET".toByteArray())
        }.single()
        assertEquals(emptySet(), record.flags)
    }

    @Test fun `the first traffic after a cellular idle includes the radio's wake-up`() {
        fun afterIdle(isCellular: Boolean, traffic: Recorder.() -> Unit) = flagsWith(
            before = {
                recorder.onNetwork(isCellular)
                idle(60)
                recorder.traffic()
            },
        ) { }
        assertEquals(setOf(setOf(Flag.FLAG_RADIO_WAKE_UP)), afterIdle(true) { repeat(2) { trafficFromApps() } })
        assertEquals(setOf(emptySet()), afterIdle(false) { trafficFromApps() })
        assertEquals(setOf(emptySet()), afterIdle(true) { trafficFromNetwork().also { trafficFromApps() } })
        assertEquals(setOf(emptySet()), afterIdle(true) { trafficFromApps().also { trafficFromNetwork() } })
    }

    @Test fun `a server on the link is marked`() {
        val record = recordsOf { connect(socket(MAIL, address("192.168.1.1"), 80)) }.single()
        assertEquals(setOf(Flag.FLAG_ON_LINK), record.flags)
    }
}
