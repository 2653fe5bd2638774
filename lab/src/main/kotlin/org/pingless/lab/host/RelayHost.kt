package org.pingless.lab.host

import com.google.gson.Gson
import org.pingless.relay.Relay
import org.pingless.relay.api.RelaySettings
import java.lang.management.ManagementFactory
import java.net.InetAddress
import java.util.concurrent.Executors
import kotlin.system.exitProcess

/** The one argument, as JSON. */
private class Options {
    var maxTcpFlows = RelaySettings.DEFAULT_MAX_FLOWS
    var maxDatagramFlows = RelaySettings.DEFAULT_MAX_FLOWS
    var resolverAliases = mapOf<String, String>()
    var connectOffLoop = false
}

/**
 * Embeds the relay as an app would, for the tests that `pingless-agent run` cannot serve. Each line of standard
 * input is an order, and is answered with a line of JSON: the state once the order has been carried out.
 */
fun main(arguments: Array<String>) {
    val gson = Gson()
    val options = gson.fromJson(arguments.single(), Options::class.java)
    val connector = Executors.newSingleThreadExecutor()
    val settings = RelaySettings(
        resolverAliases = options.resolverAliases.entries.associate { address(it.key) to address(it.value) },
        connectExecutor = connector.takeIf { options.connectOffLoop },
        maxTcpFlows = options.maxTcpFlows,
        maxDatagramFlows = options.maxDatagramFlows,
    )
    val tally = ObserverTally()
    val relay = Relay(settings, tally)
    relay.stopped.exceptionally { failure ->
        failure.printStackTrace()
        Runtime.getRuntime().halt(1)
    }
    for (line in generateSequence(::readlnOrNull)) {
        val words = line.split(' ')
        when (words[0]) {
            "attach" -> relay.attach(words[1].toInt())
            "retain" -> relay.retainPaths(words.drop(1).map(::address))
            "multicast-dns" -> relay.setMulticastDns(true)
            "owners" -> tally.owners = Owners(delayMs = words[1].toLong(), portsEach = words[2].toInt())
            "stall-connects" -> connector.execute { Thread.sleep(words[1].toLong()) }
            "reject-connects" -> connector.shutdown()
            "collect" -> System.gc()
            "status" -> Unit
            else -> error("unknown order: $line")
        }
        val state = gson.toJsonTree(relay.status().get()).asJsonObject
        state.addProperty("undeliveredBytes", relay.uploads().get().sumOf { it.undeliveredBytes })
        state.addProperty("heapBytes", ManagementFactory.getMemoryMXBean().heapMemoryUsage.used)
        state.addProperty("attempts", tally.attempts)
        state.addProperty("closedAttempts", tally.closed)
        println(state)
    }
    relay.close()
    check(tally.closed == tally.attempts) { "${tally.attempts - tally.closed} attempts were never closed" }
    exitProcess(0)
}

private fun address(literal: String): InetAddress = InetAddress.getByName(literal)
