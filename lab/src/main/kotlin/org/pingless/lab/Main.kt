package org.pingless.lab

import sun.misc.Signal
import java.io.File
import java.io.IOException
import kotlin.system.exitProcess

/** The status when the lab itself fails, as `env` and `timeout` use it. */
internal const val LAB_FAILED = 125

/** Exists only inside the lab, on a file system of its own. */
internal val labFolder = File("/dev/shm/pingless-lab")

private const val USAGE = """Usage: pingless-lab -- COMMAND [ARGUMENT]...

Runs COMMAND on a simulated device, whose only network leads to the lab's own servers over paths of
known delay. Needs no root. The exit status is COMMAND's, or 125 if the lab could not start."""

fun main(arguments: Array<String>) {
    if (arguments.firstOrNull() in listOf("-h", "--help")) return println(USAGE)
    if (arguments.size < 2 || arguments[0] != "--") {
        System.err.println("pingless-lab: expected -- COMMAND; see --help")
        exitProcess(2)
    }
    exitWith {
        val tun = File("/dev/net/tun")
        if (!tun.canWrite()) throw IOException("this user cannot open $tun; as root, run: chmod 666 $tun")
        val lab = ProcessBuilder(namespaces() + jvm() + arguments.drop(1)).inheritIO()
        sealEnvironment(lab.environment())
        lab.start().waitFor()
    }
}

/** Exits with the status that [run] returns. Ctrl-C is left to the command, which the terminal signals too. */
internal fun exitWith(run: () -> Int): Nothing {
    Signal.handle(Signal("INT")) {}
    val status = try {
        run()
    } catch (failure: IOException) {
        System.err.println("pingless-lab: ${failure.message}")
        LAB_FAILED
    }
    // An orderly exit would wait 300 ms for the threads that are blocked in system calls.
    Runtime.getRuntime().halt(status)
    error("The JVM did not halt")
}

/** However this process dies, `unshare` is killed, then the lab's process 1, and with it the whole lab. */
private fun namespaces() = listOf("setpriv", "--pdeathsig", "KILL") +
    listOf("unshare", "--map-root-user", "--net", "--ipc", "--pid", "--mount-proc", "--kill-child") +
    listOf("sh", "-c", resource("init.sh"), "pingless-lab")

/** A process with threads cannot enter a user namespace, so the network is run by a second JVM. */
private fun jvm() = listOf(
    "${System.getProperty("java.home")}/bin/java",
    "-XX:-UsePerfData",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-Xms128m",
    "-Djna.tmpdir=$labFolder",
    "-cp",
    System.getProperty("java.class.path"),
    "org.pingless.lab.InsideKt",
)

private fun sealEnvironment(environment: MutableMap<String, String>) {
    environment.keys.removeIf { it.endsWith("_proxy", ignoreCase = true) }
    environment["PATH"] += ":/usr/sbin:/sbin"
    environment["TMPDIR"] = "/dev/shm/tmp"
    environment["PINGLESS_LAB"] = "$labFolder"
    for (namespace in Namespace.entries) environment["PINGLESS_LAB_${namespace.name}"] = "${namespace.file}"
    for (name in listOf("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE")) {
        environment[name] = "$labFolder/ca.pem"
    }
}
