package org.pingless.linux.run

import java.net.InetAddress
import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertNull
import kotlin.test.assertTrue

class NameServiceTest {
    private fun address(text: String) = InetAddress.getByName(text)

    private fun hosts(line: String) = NameService("", "passwd: files\n$line\n", null).files["nsswitch.conf"]

    @Test fun `the host's settings are kept and its loopback resolver gets a stand-in`() {
        val text = "# note\r\n nameserver\t127.0.0.53\r\nnameserver 192.0.2.9 # 2\nsearch a.example b.example\n"
        val names = NameService(text, null, null)
        assertEquals(
            mapOf("resolv.conf" to "nameserver 198.19.255.53\nnameserver 192.0.2.9\nsearch a.example b.example\n"),
            names.files,
        )
        assertEquals(mapOf(address("198.19.255.53") to address("127.0.0.53")), names.aliases)
    }

    @Test fun `without a usable line the loopback is asked`() {
        val names = NameService("nameserver\nnameserver x", null, null)
        assertEquals(listOf(address("127.0.0.1")), names.aliases.values.toList())
    }

    @Test fun `a chosen resolver replaces the host's`() {
        val names = NameService("nameserver 127.0.0.53\noptions edns0", null, address("192.0.2.7"))
        assertEquals("nameserver 192.0.2.7\noptions edns0\n", names.files["resolv.conf"])
    }

    @Test fun `look-ups do not go round the TUN through systemd-resolved`() {
        assertEquals("passwd: files\nhosts: files  dns\n", hosts("hosts: files resolve [!UNAVAIL=return] dns"))
        assertEquals("passwd: files\nhosts: files dns # no dns\n", hosts("hosts: files resolve # no dns"))
        assertNull(hosts("hosts: files dns"))
    }

    @Test fun `only addresses are addresses`() {
        listOf("", "localhost", "1.2.3", "256.1.1.1", "1.2.3.4:53", "::g", "[]")
            .forEach { assertNull(parseAddress(it), it) }
        assertEquals(address("2001:db8::1"), parseAddress("[2001:DB8::1]"))
    }

    @Test fun `whatever the file holds, the command gets one to three resolvers that can cross a TUN`() {
        val words = "nameserver|nameserver |::1|0.0.0.0|fe80::1%1|192.0.2.1|\n|\n| |#|:|%".split('|')
        val random = Random(1)
        repeat(2000) {
            val text = List(random.nextInt(60)) { words.random(random) }.joinToString("")
            val lines = NameService(text, null, null).files.getValue("resolv.conf").trim().lines()
            assertTrue(lines.size in 1..3, text)
            for (given in lines.map { checkNotNull(parseAddress(it.removePrefix("nameserver "))) }) {
                assertFalse(given.isLoopbackAddress || given.isLinkLocalAddress || given.isAnyLocalAddress, text)
            }
        }
    }
}
