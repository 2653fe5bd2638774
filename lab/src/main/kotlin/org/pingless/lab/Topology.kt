package org.pingless.lab

import com.google.gson.Gson
import com.google.gson.annotations.SerializedName

/** The lab's addresses and paths. Python reads the same `topology.json`. */
internal class Topology(
    val device: Host,
    /** The router, as the device sees it. */
    val gateway: Host,
    /** The router, as the internet sees it. */
    val uplink: Host,
    val internet: Host,
    /** Prefixes of whole bytes, in which every address is at a distance of its own. */
    val scattered: Host,
    val paths: List<NetworkPath>,
) {
    /** Where the web and DNS servers listen. */
    val serverAddresses get() = paths.flatMap { it.server.addresses }

    fun path(name: String) = paths.single { it.name == name }

    companion object {
        val json = resource("topology.json")

        fun load(): Topology = Gson().fromJson(json, Topology::class.java)
    }
}

internal class Host(val ipv4: String, val ipv6: String) {
    val addresses get() = listOf(ipv4, ipv6)
}

/** One way from the device to the internet. Nothing listens on [spare], so a test can use any port there. */
internal class NetworkPath(
    val name: String,
    val domain: String,
    val behaviour: Behaviour,
    @SerializedName("rtt_ms") val rttMs: Int,
    val server: Host,
    val spare: Host,
) {
    val addresses get() = server.addresses + spare.addresses
}

internal enum class Behaviour(val usesDelayLine: Boolean = true) {
    PLAIN(usesDelayLine = false),

    /** A hop in the middle has an MTU of 1280, which neither end knows. */
    NARROW(usesDelayLine = false),
    DELAYED,

    /** Loses the first SYN or datagram that the device sends on each flow. */
    DROP_FIRST,
    BLACK_HOLE,
    HOST_UNREACHABLE,
    NET_UNREACHABLE,

    /** The router answers the SYN itself, and passes the stream on to the server of a path of the same length. */
    PROXIED(usesDelayLine = false),
}

internal fun resource(name: String) = checkNotNull(Topology::class.java.getResource(name)).readText()
