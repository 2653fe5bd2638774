package org.pingless.lab

import java.io.File
import java.io.IOException

/** Starts nginx on ports 80 and 443 of every path's server, and returns once it listens. */
internal fun startWebServer(topology: Topology) {
    val domains = listOf("example.com", "example.net", "example.org") + topology.paths.map { it.domain }
    val names = domains.map { "DNS:*.$it" } + topology.paths.flatMap { it.addresses }.map { "IP:$it" }
    Namespace.INTERNET.run("sh", "-c", resource("site.sh"), "site.sh", names.joinToString(","))

    labFolder.resolve("nginx.conf").writeText(resource("nginx.conf"))
    labFolder.resolve("listen.conf").writeText(
        topology.serverAddresses.map(::bracketed).joinToString("") {
            "listen $it:80 backlog=4096;\nlisten $it:443 ssl backlog=4096;\n"
        },
    )
    startNginx(Namespace.INTERNET, "nginx")
}

/** Starts the router's proxy, which completes the device's TCP handshake before it makes one with the server. */
internal fun startProxy(topology: Topology) {
    val path = topology.paths.single { it.behaviour == Behaviour.PROXIED }
    val origin = topology.paths.single { it.behaviour == Behaviour.DELAYED && it.rttMs == path.rttMs }.server
    val servers = listOf(Host::ipv4, Host::ipv6).flatMap { of ->
        val (own, far) = listOf(path.server, origin).map { bracketed(of(it)) }
        listOf(80, 443).map { "server { listen $own:$it; proxy_bind ${of(topology.uplink)}; proxy_pass $far:$it; }" }
    }
    val nginx = System.getenv("PATH").split(':').map { File(it, "nginx") }.first { it.canExecute() }
    labFolder.resolve("proxy.conf").writeText(
        """
        load_module "${nginx.canonicalFile.resolveSibling("../lib/nginx/modules/ngx_stream_module.so")}";
        daemon off; master_process off; user root root; pid proxy.pid; error_log proxy.log;
        events {}
        stream { ${servers.joinToString(" ")} }
        """.trimIndent(),
    )
    startNginx(Namespace.ROUTER, "proxy")
}

private fun bracketed(address: String) = if (':' in address) "[$address]" else address

private fun startNginx(namespace: Namespace, name: String) {
    // In a session of its own, Ctrl-C does not reach it.
    val command = listOf("setsid", "nginx", "-p", "$labFolder", "-c", "$name.conf", "-e", "stderr")
    val output = labFolder.resolve("$name.out")
    val nginx = ProcessBuilder(namespace.enter + command).redirectErrorStream(true).redirectOutput(output).start()
    // nginx writes this file after it has opened its sockets.
    while (!labFolder.resolve("$name.pid").exists()) {
        if (!nginx.isAlive) throw IOException("nginx did not start: ${output.readText().trim()}")
        Thread.sleep(5)
    }
}
