package org.pingless.lab

import java.io.IOException

/** Starts nginx on ports 80 and 443 of every path's server, and returns once it listens. */
internal fun startWebServer(topology: Topology) {
    val domains = listOf("example.com", "example.net", "example.org") + topology.paths.map { it.domain }
    val names = domains.map { "DNS:*.$it" } + topology.paths.flatMap { it.addresses }.map { "IP:$it" }
    Namespace.INTERNET.run("sh", "-c", resource("site.sh"), "site.sh", names.joinToString(","))

    labFolder.resolve("nginx.conf").writeText(resource("nginx.conf"))
    labFolder.resolve("listen.conf").writeText(
        topology.serverAddresses.map { if (':' in it) "[$it]" else it }.joinToString("") {
            "listen $it:80 backlog=4096;\nlisten $it:443 ssl backlog=4096;\n"
        },
    )

    // In a session of its own, Ctrl-C does not reach it.
    val output = labFolder.resolve("nginx.out")
    val nginx = ProcessBuilder("setsid", "nginx", "-p", "$labFolder", "-c", "nginx.conf", "-e", "stderr")
        .redirectErrorStream(true)
        .redirectOutput(output)
        .start()
    // nginx writes this file after it has opened its sockets.
    while (!labFolder.resolve("nginx.pid").exists()) {
        if (!nginx.isAlive) throw IOException("nginx did not start: ${output.readText().trim()}")
        Thread.sleep(5)
    }
}
