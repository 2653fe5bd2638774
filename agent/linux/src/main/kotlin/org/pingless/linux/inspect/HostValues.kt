package org.pingless.linux.inspect

import org.pingless.inspect.scan.WatchedValue
import org.pingless.inspect.scan.addressValues
import org.pingless.linux.host.HostNetwork
import java.io.File
import java.net.NetworkInterface

/** Names and placeholders that tell no machine or user from another, and are in much traffic that leaks nothing. */
private val COMMON = setOf(
    "root", "user", "admin", "test", "guest", "host", "server", "linux", "localhost", "debian", "ubuntu", "fedora",
    "none", "unknown", "default string", "to be filled by o.e.m.", "system product name",
)

/** What this host knows about itself and its user. */
internal fun hostValues(network: HostNetwork): List<WatchedValue> {
    fun read(path: String) = runCatching { File(path).readText().trim() }.getOrNull()
    val hardware = runCatching { NetworkInterface.getNetworkInterfaces().toList().mapNotNull { it.hardwareAddress } }
    val known = listOf(
        "host_name" to read("/proc/sys/kernel/hostname"),
        "user_name" to System.getProperty("user.name"),
        "machine_id" to read("/etc/machine-id"),
        "boot_id" to read("/proc/sys/kernel/random/boot_id"),
        "model" to read("/sys/class/dmi/id/product_name"),
        "build" to read("/proc/sys/kernel/osrelease"),
    ) + hardware.getOrDefault(emptyList()).filter { mac -> mac.any { it != 0.toByte() } }
        .map { mac -> "mac_address" to mac.joinToString(":") { "%02x".format(it) } }
    return known.mapNotNull { (name, value) ->
        value?.takeIf { WatchedValue.canBeWatched(it) && it.lowercase() !in COMMON }?.let { WatchedValue(name, it) }
    } + addressValues(network.addresses)
}
