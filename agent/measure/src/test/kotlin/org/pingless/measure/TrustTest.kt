package org.pingless.measure

import org.pingless.schema.Flag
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

    @Test fun `what happens while a timed connection sits unused does not spoil it`() {
        val record = recordsOf {
            val connection = checkNotNull(connect(MAIL))
            idle(60)
            recorder.onNetwork(false)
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
