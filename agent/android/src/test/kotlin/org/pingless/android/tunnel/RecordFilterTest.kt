package org.pingless.android.tunnel

import org.junit.Test
import org.pingless.measure.AppSocket
import org.pingless.measure.Device
import org.pingless.measure.Flow
import org.pingless.measure.FlowProtocol
import org.pingless.measure.Measurement
import org.pingless.measure.Owner
import org.pingless.schema.App
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.OwnerKind
import org.pingless.schema.ResolverScope
import java.net.InetAddress
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertTrue

class RecordFilterTest {
    private val router = InetAddress.getByName("192.168.1.1")
    private val publicResolver = InetAddress.getByName("203.0.113.53")
    private val system = App(name = "dns", kind = OwnerKind.OWNER_KIND_SYSTEM_RESOLVER)
    private val news = App(name = "com.example.news", kind = OwnerKind.OWNER_KIND_APP)
    private val connection =
        Measurement(0, Kind.KIND_TCP, InetAddress.getByName("203.0.113.1"), 443, Outcome.OUTCOME_OK, news)
    private val query = connection.copy(kind = Kind.KIND_DNS, address = router, port = 53, domain = "example.com")

    @Test fun `apps' connections and everyone's queries are kept`() {
        assertTrue(connection.isKept)
        assertTrue(connection.copy(app = null).isKept)
        assertTrue(connection.copy(address = publicResolver).isKept)
        assertTrue(query.isKept)
        assertTrue(query.copy(app = system).isKept)
        assertTrue(query.copy(domain = null).isKept)
    }

    @Test fun `a flow is kept unless it is on the LAN or may be an excluded app's`() {
        val flow = Flow(1, 0, 0, FlowProtocol.TCP, news, null, connection.address, 443)
        val crowd = flow.copy(address = InetAddress.getByName("::"))
        val others = listOf(flow.copy(address = router), flow.copy(isOnLink = true))
        assertEquals(listOf(flow, crowd), (others + flow + crowd).filter { isKept(it, Exclusions()) })
        val lockedDown = Exclusions(setOf(news.name), areTunnelled = true)
        assertFalse(listOf(flow, flow.copy(app = null)).any { isKept(it, lockedDown) })
    }

    @Test fun `the system's tries at encrypted DNS are not`() {
        assertFalse(connection.copy(app = system, kind = Kind.KIND_QUIC).isKept)
        assertFalse(connection.copy(app = null, address = publicResolver).isKept)
        assertFalse(connection.copy(address = publicResolver, port = 853).isKept)
        assertFalse(query.copy(domain = "a1b2c3-dnsotls-ds.metric.gstatic.com").isKept)
        assertFalse(query.copy(domain = "a1b2c3-dnsohttps-ds.metric.gstatic.com").isKept)
    }

    @Test fun `but its handshake with an encrypted resolver is, once it has succeeded`() {
        val scope = ResolverScope.RESOLVER_SCOPE_LINK
        val begun = connection.copy(app = system, address = router, port = 853, resolverScope = scope)
        assertFalse(begun.isKept)
        assertTrue(begun.copy(tlsHandshakeUs = 9_000).isKept)
    }

    @Test fun `nor is an attempt that began before its network could be measured`() {
        assertFalse(connection.copy(flags = setOf(Flag.FLAG_NETWORK_CHANGED)).isKept)
        assertFalse(query.copy(flags = setOf(Flag.FLAG_NETWORK_CHANGED)).isKept)
    }

    @Test fun `nor are the router's pages, neighbours or excluded apps`() {
        assertFalse(connection.copy(address = router).isKept)
        assertFalse(connection.copy(flags = setOf(Flag.FLAG_ON_LINK)).isKept)
        assertFalse(connection.copy(app = news.copy(name = "com.example.bank")).isKept)
        assertFalse(query.copy(app = news.copy(name = "com.example.bank")).isKept)
    }

    @Test fun `while excluded apps are in the tunnel, nothing that may be theirs is kept or lends a name`() {
        val tunnelled = Exclusions(setOf("com.example.bank"), areTunnelled = true)
        val owners = listOf(news, news.copy(name = "com.example.bank"), system, null)
        val device = object : Device {
            override fun owners(sockets: List<AppSocket>) = owners.map { app -> app?.let { Owner(it, 1) } }

            override fun isOnLink(address: InetAddress) = false

            override fun sinceBootNanos() = 0L
        }
        val seen = ExcludingDevice(device) { tunnelled }.owners(emptyList()).map { it?.app }
        assertEquals(List(3) { OwnerKind.OWNER_KIND_BROWSER }, seen.drop(1).map { it?.kind })
        for (apps in listOf(owners, seen)) {
            assertEquals(listOf(news), apps.filter { isRecorded(query.copy(app = it), emptyList(), tunnelled) })
        }
        assertTrue(isRecorded(query.copy(app = system), emptyList(), Exclusions(areTunnelled = true)))
    }

    private val Measurement.isKept
        get() = isRecorded(this, listOf(router, publicResolver), Exclusions(setOf("com.example.bank")))
}
