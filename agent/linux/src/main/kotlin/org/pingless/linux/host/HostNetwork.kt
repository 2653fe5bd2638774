package org.pingless.linux.host

import org.pingless.schema.NetworkType
import org.pingless.schema.Session
import java.io.File
import java.math.BigInteger
import java.net.InetAddress
import java.net.InterfaceAddress
import java.net.NetworkInterface
import java.net.SocketException
import java.util.TimeZone

/** The network that the agent itself is on, as it was when this was made. */
internal class HostNetwork {
    private data class Route(val device: String, val gateway: String)

    private val prefixes = prefixes()

    /** The cheapest default route of each family. */
    private val routes = listOfNotNull(
        table("route").filter { it[1] == "00000000" && it[7] == "00000000" }
            .minByOrNull { it[6].toLong() }?.let { Route(device = it[0], gateway = it[2]) },
        table("ipv6_route").filter { it[1] == "00" && it[9] != "lo" }
            .minByOrNull { it[5] }?.let { Route(device = it[9], gateway = it[4]) },
    )

    val addresses: Set<InetAddress> = prefixes.values.flatten().map { it.address }.toSet()

    val isOnline get() = routes.isNotEmpty()

    val supportsIpv6 get() = File("/proc/sys/net/ipv6").exists()

    /** Whether the host has an address in 2000::/3. */
    val hasGlobalIpv6 get() = addresses.map { it.address }.any { it.size == 16 && it[0] in 0x20..0x3f }

    /**
     * Whether the host has changed network: a default route has changed, or the link of one has lost an address. Other
     * addresses, such as containers', come and go on a steady network too.
     */
    fun differsFrom(before: HostNetwork) = routes != before.routes ||
        before.routes.flatMap { before.prefixes[it.device].orEmpty() }.any { it.address !in addresses }

    fun isOnLink(address: InetAddress) = prefixes.values.flatten().any { own ->
        val hostBits = 8 * address.address.size - own.networkPrefixLength
        own.address.address.size == address.address.size &&
            BigInteger(1, own.address.address) shr hostBits == BigInteger(1, address.address) shr hostBits
    }

    fun session() = Session(
        network = routes.firstOrNull()?.let { typeOf(it.device) } ?: NetworkType.NETWORK_TYPE_UNSPECIFIED,
        utc_offset_min = TimeZone.getDefault().getOffset(System.currentTimeMillis()) / 60_000,
    )

    private fun prefixes(): Map<String, List<InterfaceAddress>> = try {
        NetworkInterface.getNetworkInterfaces().toList().associate { it.name to it.interfaceAddresses }
    } catch (_: SocketException) {
        // Java's way of saying that no interface has an address.
        emptyMap()
    }

    private fun table(name: String) =
        File("/proc/self/net/$name").takeIf { it.exists() }?.readLines().orEmpty().map { it.split(Regex("\\s+")) }

    private fun typeOf(device: String): NetworkType {
        val folder = File("/sys/class/net", device)
        val facts = folder.resolve("uevent").takeIf { it.canRead() }?.readLines().orEmpty()
        val type = facts.find { it.startsWith("DEVTYPE=") }?.substringAfter('=')
        return when {
            type == "wlan" -> NetworkType.NETWORK_TYPE_WIFI
            type == "wwan" -> NetworkType.NETWORK_TYPE_CELLULAR
            type == null && folder.resolve("device").exists() -> NetworkType.NETWORK_TYPE_ETHERNET
            else -> NetworkType.NETWORK_TYPE_OTHER
        }
    }
}
