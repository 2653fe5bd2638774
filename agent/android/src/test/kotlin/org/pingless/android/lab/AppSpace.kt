package org.pingless.android.lab

import android.net.NetworkCapabilities
import org.pingless.android.phone.O_CLOEXEC
import org.pingless.android.phone.TestNetwork
import org.pingless.android.phone.Tun
import org.pingless.android.phone.TunRequest
import org.pingless.android.phone.libc
import java.io.File

/** The lab's own network, as Android would describe it. */
internal val LAB_WIFI = TestNetwork(
    id = 100,
    transport = NetworkCapabilities.TRANSPORT_WIFI,
    addresses = listOf("198.51.100.2/24", "2001:db8:1::2/64"),
    resolvers = listOf("203.0.113.3"),
    signalDbm = -55,
)

/** A network namespace for the phone's other apps. Its only way out is a TUN, so the app itself is excluded. */
internal class AppSpace : AutoCloseable {
    private val holder = ProcessBuilder("unshare", "--net", "sh", "-c", "echo $$; exec cat").start()
    private val holderId = checkNotNull(holder.inputStream.bufferedReader().readLine()) { "cannot make a namespace" }
    private val inside = listOf("nsenter", "--net=/proc/$holderId/ns/net", "--")
    private var tuns = 0

    /** Makes the TUN that was asked for, with its very addresses and routes. */
    fun establish(request: TunRequest): Tun {
        val name = "tun${tuns++}"
        val descriptor = libc.open("/dev/net/tun", O_RDWR or O_CLOEXEC)
        // A struct ifreq: the name, and then IFF_TUN and IFF_NO_PI.
        val description = name.toByteArray().copyOf(40).also { it[16] = 0x01 }.also { it[17] = 0x10 }
        check(libc.ioctl(descriptor, TUNSETIFF, description) == 0) { "cannot make a TUN" }
        execute(listOf("ip", "link", "set", name, "netns", holderId))
        ip(listOf("link set $name mtu ${request.mtu} addrgenmode none", "link set $name up"))
        ip(request.addresses.map { "address add $it dev $name" + if (':' in it) " nodad" else "" })
        ip(request.routes.map { "route replace $it dev $name" })
        ip(request.excludedRoutes.map { "route replace throw $it" })
        return object : Tun(request) {
            override val fd = descriptor

            override val isOpen get() = name in interfaces()

            override fun deactivate() {
                if (isOpen) ip(listOf("link set $name down"))
            }

            override fun destroySockets(address: String) {
                if (holder.isAlive) run("ss", "--kill", "--tcp", "src", "[$address]")
            }
        }
    }

    /** Returns the command's output, or throws with it. */
    fun run(vararg command: String, input: String = "") = execute(inside + command, input)

    /** As Android has apps ask the resolver that the VPN names. */
    fun runWithResolver(resolver: String, vararg command: String): String {
        val file = File.createTempFile("resolv", ".conf").apply { writeText("nameserver $resolver\n") }
        try {
            val script = "mount --bind $file /etc/resolv.conf && exec \"$@\""
            return run("unshare", "--mount", "sh", "-c", script, "sh", *command)
        } finally {
            file.delete()
        }
    }

    fun start(vararg command: String): Process = ProcessBuilder(inside + command).redirectErrorStream(true).start()

    override fun close() = holder.outputStream.close()

    private fun interfaces() = File("/proc/$holderId/net/dev").readLines().map { it.substringBefore(':').trim() }

    private fun ip(lines: List<String>) = run("ip", "-batch", "-", input = lines.joinToString("") { "$it\n" })

    private fun execute(command: List<String>, input: String = ""): String {
        val process = ProcessBuilder(command).redirectErrorStream(true).start()
        process.outputStream.use { it.write(input.toByteArray()) }
        val output = process.inputStream.reader().readText()
        check(process.waitFor() == 0) { "$command failed: $output" }
        return output
    }

    private companion object {
        const val O_RDWR = 2
        const val TUNSETIFF = 0x400454caL
    }
}
