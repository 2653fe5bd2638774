package org.pingless.lab

import kotlin.system.exitProcess

/** Runs in the internet namespace: builds the network, starts the servers, then runs [command] on the device. */
fun main(command: Array<String>) {
    // Without one of its threads the lab would only look like a bad network.
    Thread.setDefaultUncaughtExceptionHandler { _, failure ->
        failure.printStackTrace()
        exitProcess(LAB_FAILED)
    }
    exitWith {
        val topology = Topology.load()
        labFolder.resolve("topology.json").writeText(Topology.json)
        labFolder.resolve("resolv.conf").writeText("nameserver ${topology.path("resolver").server.ipv4}\n")

        val deviceSide = Tun(Wiring.ROUTER_TUN)
        val serverSide = Tun(Wiring.INTERNET_TUN)
        Wiring(topology).connect()
        startDelayLines(topology, deviceSide, serverSide)
        startWebServer(topology)
        startProxy(topology)
        DnsServer(Names(topology)).listen(topology.serverAddresses)

        ProcessBuilder(Namespace.DEVICE.enter + command).inheritIO().start().waitFor()
    }
}
