package org.pingless.store.answers

import org.pingless.store.TestDevice
import org.pingless.store.latestRecords
import org.pingless.store.simulateUse
import java.lang.management.ManagementFactory
import kotlin.io.path.createTempDirectory

/**
 * Prints how often the answers are right on simulated phones, and what they cost on a full store.
 * Arguments: `FIRST_SEED PHONES STORED_RECORDS`. The rules were tuned on seeds under 20,000.
 */
fun main(arguments: Array<String>) {
    val (firstSeed, phones, stored) = arguments.map(String::toInt)
    println("Synthetic phones, $phones for each row".padEnd(44) + Verdict.entries.joinToString("") { "%8s".format(it) })
    for (scenario in SCENARIOS) {
        val counts = scenario.judge(firstSeed..<firstSeed + phones)
        println(scenario.name.padEnd(44) + Verdict.entries.joinToString("") { "%8d".format(counts[it] ?: 0) })
    }
    val folder = createTempDirectory().toFile()
    val device = TestDevice(folder, capacity = stored.toLong())
    device.openStore().use { store ->
        device.simulateUse(store, stored, spanMs = 30 * 24 * HOUR_MS, apps = 30, domains = 5)
        val cpu = ManagementFactory.getThreadMXBean()
        val timesMs = List(11) {
            val began = cpu.currentThreadCpuTime
            store.latestRecords().answers(device.clock.wallMs())
            (cpu.currentThreadCpuTime - began) / 1_000_000
        }
        println(
            "With $stored records, the answers take ${timesMs.sorted()[5]} ms of CPU, and ${timesMs[0]} ms at first.",
        )
    }
    folder.deleteRecursively()
}
