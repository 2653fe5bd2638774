package org.pingless.android.tunnel

import org.junit.Test
import org.pingless.android.network.Link
import org.pingless.android.network.Prefix
import org.pingless.measure.isLan
import java.net.InetAddress
import kotlin.random.Random
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertNotEquals
import kotlin.test.assertTrue

class TunnelPlanTest {
    private val home = link("192.168.1.20/24", "2001:db8:1::20/64", resolvers = "192.168.1.1 fd00::1 fe80::1")

    @Test fun `the LAN stays outside, and stand-ins lead to its resolvers`() {
        val plan = plan(home)
        val aliases = plan.resolvers.zip(addresses("192.168.1.1 fd00::1")).toMap()
        assertEquals(aliases, resolverAliases(plan, home, lockdown = false))
        val inside = "203.0.113.1 100.64.0.1 172.32.0.1 198.19.255.53 198.19.255.54 2001:db8:2::1 64:ff9b::cb00:7101"
        val outside = "10.1.2.3 172.31.0.1 192.168.1.1 169.254.1.1 239.255.255.250 255.255.255.255 " +
            "fd00::1 fe80::1 ff02::fb 2001:db8:1::99"
        assertEquals(addresses(inside), addresses("$inside $outside").filter { plan.takes(it) })
    }

    @Test fun `a resolver on the LAN that encrypts keeps its address, and alone is routed in`() {
        val link = home.copy(resolversEncrypt = true)
        val plan = plan(link)
        assertEquals(addresses("192.168.1.1 fd00::1"), plan.resolvers)
        assertEquals(plan.resolvers, addresses("192.168.1.1 192.168.1.2 fd00::1 fd00::2").filter { plan.takes(it) })
        assertEquals(emptyMap(), resolverAliases(plan, link, lockdown = false))
    }

    @Test fun `an outdated TUN's resolvers lead to the present ones`() {
        val plan = plan(link("100.64.0.2/32", resolvers = "203.0.113.1 203.0.113.2 203.0.113.3"))
        val now = link("192.168.1.20/24", resolvers = "192.168.1.1 203.0.113.2")
        assertEquals(
            addresses("203.0.113.1 203.0.113.3").associateWith { now.resolvers.first() },
            resolverAliases(plan, now, lockdown = false),
        )
    }

    @Test fun `the MTU is the link's, less what 464XLAT needs, within what Android and IPv6 allow`() {
        val ipv4 = link("192.168.1.20/24", resolvers = "192.168.1.1")
        val ipv6 = link("2001:db8:c::20/64", resolvers = "2001:db8:53::1")
        fun mtus(link: Link) = listOf(1200, 1280, 1500, 65536).map { plan(link.copy(mtu = it)).mtu }
        assertEquals(listOf(1200, 1280, 1500, 10000), mtus(ipv4))
        assertEquals(listOf(1280, 1280, 1500, 10000), mtus(home))
        assertEquals(listOf(1280, 1280, 1472, 10000), mtus(ipv6))
    }

    @Test fun `the TUN has IPv6 only while the network has`() {
        val without = listOf(
            link("192.168.1.20/24", "fd00::20/64", resolvers = "fd00::1 192.168.1.1"),
            home.copy(routesIpv6 = false),
        )
        for (link in without) {
            val plan = plan(link)
            assertEquals(addresses("198.19.255.2"), plan.addresses)
            assertEquals(addresses("192.168.1.1"), resolverAliases(plan, link, lockdown = false).values.toList())
            assertFalse((plan.routes + plan.holes).any { it.isIpv6 })
        }
        assertFalse(plan(home).addresses.single { it.address.size == 16 }.isLan)
    }

    @Test fun `an IPv6-only network keeps its resolver, and IPv4 for the translator`() {
        val plan = plan(link("2001:db8:c::20/64", resolvers = "2001:db8:53::1"))
        assertEquals(addresses("2001:db8:53::1"), plan.resolvers)
        assertTrue(addresses("2001:db8:53::1 203.0.113.1").all { plan.takes(it) })
    }

    @Test fun `under lockdown nothing is left out`() {
        val plan = planTunnel(home, OWN, setOf("com.example.bank"), lockdown = true)
        assertEquals(listOf("0.0.0.0/0", "::/0").map(Prefix::of), plan.routesAroundHoles)
        assertEquals(listOf(OWN), plan.disallowedApps)
        assertFalse(plan.allowsBypass)
        assertEquals(emptyMap(), resolverAliases(plan, home, lockdown = true))
    }

    @Test fun `a link-local resolver gets a stand-in only where lockdown would leave no DNS at all`() {
        val link = link("2001:db8:1::20/64", resolvers = "fe80::1")
        assertEquals(emptyList(), plan(link).resolvers)
        val plan = planTunnel(link, OWN, emptySet(), lockdown = true)
        assertEquals(
            mapOf(plan.resolvers.single() to link.resolvers.single()),
            resolverAliases(plan, link, lockdown = true),
        )
    }

    @Test fun `a new address or resolver on the LAN changes no plan, and one beyond it does`() {
        assertEquals(plan(home), plan(home.copy(addresses = addresses("192.168.1.21 2001:db8:1::21").toSet())))
        assertEquals(plan(home), plan(home.copy(resolvers = addresses("192.168.1.2 fd00::2"))))
        assertNotEquals(plan(home), plan(home.copy(resolvers = addresses("192.168.1.1 203.0.113.53"))))
        assertEquals(planTunnel(home, OWN, setOf("b", "a"), false), planTunnel(home, OWN, setOf("a", OWN, "b"), false))
    }

    @Test fun `no route begins at a loopback address, which Android refuses`() {
        val plan = plan(link("126.1.2.3/24", resolvers = "127.0.0.1 0.0.0.0"))
        assertFalse(plan.routesAroundHoles.any { it.address.isLoopbackAddress })
        assertEquals(emptyList(), plan.resolvers)
    }

    @Test fun `on any network both ways of routing agree, and every resolver is reached`() {
        val random = Random(1)
        fun near(address: InetAddress) = InetAddress.getByAddress(
            address.address.also { bytes ->
                val bit = random.nextInt(8 * bytes.size)
                bytes[bit / 8] = (bytes[bit / 8].toInt() xor (1 shl bit % 8)).toByte()
            },
        )
        val seeds = addresses("10.0.0.1 192.168.1.1 198.51.100.1 2001:db8::1 fd00::1")
        repeat(200) {
            val own = seeds.map(::near)
            val neighbours = own.map { Prefix.of(it, random.nextInt(8 * it.address.size + 1)) }
            val plan =
                plan(Link(own.toSet(), neighbours, random.nextBoolean(), own.shuffled(random), random.nextBoolean()))
            assertTrue(plan.resolvers.all { plan.takes(it) }, "$plan")
            val routes = plan.routesAroundHoles
            for (address in (own + own.map(::near).map(::near)).filterNot { it.isLoopbackAddress }) {
                assertEquals(plan.takes(address), routes.any { address in it }, "$address in $plan")
            }
        }
    }

    private fun plan(link: Link) = planTunnel(link, OWN, emptySet(), lockdown = false)

    private fun TunnelPlan.takes(address: InetAddress): Boolean {
        fun longest(prefixes: List<Prefix>) = prefixes.filter { address in it }.maxOfOrNull { it.length } ?: -1
        return longest(routes) > longest(holes)
    }

    private fun link(vararg own: String, resolvers: String) = Link(
        addresses = own.map { InetAddress.getByName(it.substringBefore('/')) }.toSet(),
        neighbours = own.map(Prefix::of),
        routesIpv6 = true,
        resolvers = addresses(resolvers),
    )

    private fun addresses(text: String) = text.split(' ').map(InetAddress::getByName)

    private companion object {
        const val OWN = "org.pingless"
    }
}
