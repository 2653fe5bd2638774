package org.pingless.store.stats

import org.junit.Test
import org.pingless.store.schemaFile
import kotlin.random.Random
import kotlin.test.assertEquals
import kotlin.test.assertTrue

class PartyRuleTest {
    @Test fun `the rule agrees with the server on the shared cases`() {
        for (party in Party.entries) {
            val lines = schemaFile("cases/parties/${party.name.lowercase()}.txt").trim().lines()
            val pairs = lines.map { it.split(' ') }.flatMap { words -> words.drop(1).map { words[0] to it } }
            assertTrue(pairs.size > 20)
            assertEquals(emptyList(), pairs.filter { (app, domain) -> PartyRule(app).of(domain) != party })
        }
    }

    @Test fun `a label that is no host name does not hide the public suffix`() {
        assertEquals(Party.FIRST, PartyRule("uk.co.bbc.iplayer").of("_sip._tcp.bbc.co.uk"))
        assertEquals(Party.FIRST, PartyRule("uk.co.bbc._internal").of("${"a".repeat(70)}.bbc.co.uk"))
    }

    @Test fun `no name is a party of an app that shares no word with it`() {
        val random = Random(1)
        val parts =
            listOf(".", ".", "*", "!", "-", "_", " ", "%", "\\", "7", "微", "com", "ck", "www", "uk", "co", "cdn")
        fun name() = List(random.nextInt(12)) { parts.random(random) }.joinToString("")
        repeat(2_000) {
            assertEquals(Party.THIRD, PartyRule("com.alice").of(name()))
            assertEquals(Party.THIRD, PartyRule(name()).of("alice.org"))
        }
    }
}
