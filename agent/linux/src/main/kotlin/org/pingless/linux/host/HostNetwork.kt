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

/** The network that the agent itself is on. */
internal object HostNetwork {
    val supportsIpv6: Boolean
        get() = File("/proc/sys/net/ipv6").exists()

    /** Whether the host has an address in 2000::/3. */
    fun hasGlobalIpv6() = addresses().any {
        it.address.address.let { bytes -> bytes.size == 16 && bytes[0] in 0x20..0x3f }
    }

    fun isOnLink(address: InetAddress) = addresses().any { own ->
        val hostBits = 8 * address.address.size - own.networkPrefixLength
        own.address.address.size == address.address.size &&
            BigInteger(1, own.address.address) shr hostBits == BigInteger(1, address.address) shr hostBits
    }

    fun session() = Session(
        network = defaultInterface()?.let(::typeOf) ?: NetworkType.NETWORK_TYPE_UNSPECIFIED,
        utc_offset_min = TimeZone.getDefault().getOffset(System.currentTimeMillis()) / 60_000,
    )

    private fun addresses(): List<InterfaceAddress> = try {
        NetworkInterface.getNetworkInterfaces().toList().flatMap { it.interfaceAddresses }
    } catch (_: SocketException) {
        // Java's way of saying that no interface has an address.
        emptyList()
    }

    /** The interface of the cheapest default route, over IPv4 if there is one. */
    private fun defaultInterface(): String? =
        table("route").filter { it[1] == "00000000" && it[7] == "00000000" }.minByOrNull { it[6].toLong() }?.get(0)
            ?: table("ipv6_route").filter { it[1] == "00" && it[9] != "lo" }.minByOrNull { it[5] }?.get(9)

    private fun table(name: String) =
        File("/proc/self/net/$name").takeIf { it.exists() }?.readLines().orEmpty().map { it.split(Regex("\\s+")) }

    private fun typeOf(name: String): NetworkType {
        val folder = File("/sys/class/net", name)
        val facts = folder.resolve("uevent").takeIf { it.canRead() }?.readLines().orEmpty()
        return when {
            "DEVTYPE=wlan" in facts -> NetworkType.NETWORK_TYPE_WIFI

            "DEVTYPE=wwan" in facts -> NetworkType.NETWORK_TYPE_CELLULAR

            facts.none {
                it.startsWith("DEVTYPE=")
            } && folder.resolve("device").exists() -> NetworkType.NETWORK_TYPE_ETHERNET

            else -> NetworkType.NETWORK_TYPE_OTHER
        }
    }
}
