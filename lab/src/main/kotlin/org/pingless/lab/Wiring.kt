package org.pingless.lab

import org.pingless.lab.Namespace.DEVICE
import org.pingless.lab.Namespace.INTERNET
import org.pingless.lab.Namespace.ROUTER

/**
 * Joins the namespaces. Neighbours are fixed, so that no first packet waits for ARP.
 *
 *     device eth0 ── lan  router  wan ─────────────────── core  internet
 *                                 line0 ── delay line ── line1
 */
internal class Wiring(private val topology: Topology) {
    private class Port(val namespace: Namespace, val name: String, val host: Host, val mac: String)

    private enum class Family(val option: String, val linkPrefix: Int, val flags: String, val of: (Host) -> String) {
        IPV4("-4", 25, "", Host::ipv4),
        IPV6("-6", 64, "nodad", Host::ipv6),
    }

    private val cables = listOf(
        Port(DEVICE, "eth0", topology.device, "02:00:00:00:00:01") to
            Port(ROUTER, "lan", topology.gateway, "02:00:00:00:00:02"),
        Port(ROUTER, "wan", topology.uplink, "02:00:00:00:00:03") to
            Port(INTERNET, "core", topology.internet, "02:00:00:00:00:04"),
    )

    fun connect() {
        makeLinks()
        for (namespace in Namespace.entries) {
            namespace.sysctl(*COMMON_SETTINGS, *if (namespace == ROUTER) FORWARDING else emptyArray())
            namespace.ip(links(namespace).map { "link set $it up" })
        }
        for (family in Family.entries) {
            DEVICE.ip(addresses(DEVICE, family) + "route add default via ${family.of(topology.gateway)}", family.option)
            ROUTER.ip(addresses(ROUTER, family) + routerRoutes(family), family.option)
            INTERNET.ip(addresses(INTERNET, family) + internetRoutes(family), family.option)
        }
    }

    private fun makeLinks() = INTERNET.ip(
        buildList {
            for ((a, b) in cables) {
                add("link add ${a.name} address ${a.mac} type veth peer name ${b.name} address ${b.mac}")
            }
            for (tun in listOf(ROUTER_TUN, INTERNET_TUN)) add("link set $tun txqueuelen 10000")
            for (namespace in listOf(DEVICE, ROUTER)) {
                for (link in links(namespace) - "lo") add("link set $link netns ${namespace.file}")
            }
        },
    )

    private fun links(namespace: Namespace) = when (namespace) {
        DEVICE -> listOf("lo", "eth0")
        ROUTER -> listOf("lo", "lan", "wan", ROUTER_TUN)
        INTERNET -> listOf("lo", "core", INTERNET_TUN)
    }

    private fun addresses(namespace: Namespace, family: Family) = (cables + cables.map { (a, b) -> b to a })
        .filter { (port, _) -> port.namespace == namespace }
        .flatMap { (port, peer) ->
            listOf(
                "address add ${family.of(port.host)}/${family.linkPrefix} dev ${port.name} ${family.flags}",
                "neighbour add ${family.of(peer.host)} lladdr ${peer.mac} dev ${port.name} nud permanent",
            )
        }

    private fun routerRoutes(family: Family) = buildList {
        val internet = family.of(topology.internet)
        add("route add default via $internet")
        add("route add default dev lan mtu lock 1280 table $RETURN_TABLE")
        add("route add ${family.of(topology.scattered)} dev $ROUTER_TUN")
        forEachAddress(family) { behaviour, address ->
            if (behaviour.usesDelayLine) add("route add $address dev $ROUTER_TUN")
            if (behaviour == Behaviour.PROXIED) add("address add $address dev lo ${family.flags}")
            if (behaviour == Behaviour.NARROW) {
                add("route add $address via $internet mtu lock 1280")
                add("rule add from $address iif wan table $RETURN_TABLE")
            }
        }
    }

    private fun internetRoutes(family: Family) = buildList {
        add("route add default via ${family.of(topology.uplink)}")
        add("route add default dev $INTERNET_TUN table $RETURN_TABLE")
        add("rule add from ${family.of(topology.scattered)} table $RETURN_TABLE")
        forEachAddress(family) { behaviour, address ->
            add("address add $address dev lo ${family.flags}")
            if (behaviour.usesDelayLine) add("rule add from $address table $RETURN_TABLE")
        }
    }

    private fun forEachAddress(family: Family, action: (Behaviour, String) -> Unit) {
        for (path in topology.paths) {
            for (host in listOf(path.server, path.spare)) action(path.behaviour, family.of(host))
        }
    }

    companion object {
        const val ROUTER_TUN = "line0"
        const val INTERNET_TUN = "line1"

        /** Routes chosen by source address, so that an answer returns by the path of its question. */
        private const val RETURN_TABLE = 100

        private val COMMON_SETTINGS = arrayOf(
            "ipv4/icmp_ratemask" to "0",
            "ipv6/icmp/ratemask" to "",
            "ipv4/ping_group_range" to "0 0",
            // Links inherit the host's filter, which would drop all that comes out of the delay line.
            "ipv4/conf/*/rp_filter" to "0",
            "ipv6/conf/*/accept_dad" to "0",
        )
        private val FORWARDING = arrayOf("ipv4/ip_forward" to "1", "ipv6/conf/all/forwarding" to "1")
    }
}
