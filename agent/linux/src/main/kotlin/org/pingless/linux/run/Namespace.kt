package org.pingless.linux.run

import okio.ByteString
import org.pingless.linux.host.Mtu
import org.pingless.linux.kernel.Posix
import java.io.File
import java.io.IOException
import java.nio.ByteBuffer
import java.nio.ByteOrder
import java.nio.file.Files

/**
 * User, network and mount namespaces whose only way out is a TUN. The agent stays outside, where its sockets
 * reach the real network; a shell inside holds the namespaces open. None of this needs root.
 */
internal class Namespace(private var mtu: Mtu, ipv6: String?) : AutoCloseable {
    private val replacements = ReplacementFolder()
    private val holder: Process
    private val pid get() = holder.pid().toInt()

    /** The TUN's descriptor. Whoever takes it must close it. */
    val tun: Int

    init {
        try {
            holder = startHolder(ipv6)
            awaitAnswer()
            mapIds(pid)
            tun = takeTun()
            request("prepare")
            request("route ${mtu.ipv4} ${mtu.ipv6}")
        } catch (failure: Exception) {
            replacements.path.toFile().deleteRecursively()
            throw failure
        }
    }

    /** What /proc/PID/ns/net points to for each process inside. */
    val identity: String = Files.readSymbolicLink(File("/proc/$pid/ns/net").toPath()).toString()

    /** The command line that runs [command] inside, as the same process. It is killed if the agent is. */
    fun enter(command: List<ByteArray>): List<ByteArray> {
        val enter = listOf("--target", "$pid", "--user", "--net", "--mount", "--preserve-credentials", "--wd", "--")
        val tie = listOf(systemTool("setpriv", "util-linux"), "--pdeathsig", "KILL", "--")
        return (listOf(systemTool("nsenter", "util-linux")) + enter + tie).map(String::toByteArray) + command
    }

    /** Sockets that are already open follow the change, as they do on a real link. */
    fun setMtu(changed: Mtu) {
        if (changed != mtu) request("route ${changed.ipv4} ${changed.ipv6}")
        mtu = changed
    }

    /**
     * Shows the command [content] in place of the file at [path], as a read-only file of the user's own.
     * Call it again when the host replaces that file, as that undoes the mount.
     */
    fun replaceFile(path: String, content: ByteString) {
        if ('\n' in path) throw RunFailure("cannot replace a file with a line break in its name")
        request("replace ${replacements.write(path, content)} $path")
    }

    override fun close() {
        holder.outputStream.close()
        holder.waitFor()
    }

    private fun startHolder(ipv6: String?): Process {
        val script = checkNotNull(javaClass.getResource("namespace.sh")).readText()
        val unshare = listOf(systemTool("unshare", "util-linux"), "--user", "--keep-caps", "--net", "--mount")
        val tools = listOf(systemTool("ip", "iproute2"), systemTool("mount", "mount"))
        val shell = listOf("/bin/sh", "-c", script, "pingless-namespace")
        val settings = listOf(DEVICE, IPV4, ipv6.orEmpty(), "${replacements.path}")
        return ProcessBuilder(unshare + shell + tools + settings).redirectErrorStream(true).start()
    }

    private fun request(line: String) {
        try {
            holder.outputStream.apply { write("$line\n".toByteArray()) }.flush()
        } catch (_: IOException) {
            // The holder has ended, and its last output or its status says why.
        }
        awaitAnswer()
    }

    private fun awaitAnswer() {
        var complaint: String? = null
        for (line in generateSequence(holder.inputReader()::readLine)) {
            if (line == "done") return
            complaint = complaint ?: line
            if (line == "failed") break
        }
        throw RunFailure(explainSetUpFailure(complaint ?: "status ${holder.waitFor()}"))
    }

    /** Copies the TUN's descriptor out of the holder, and sets it up. A namespace's maker may do that from outside. */
    private fun takeTun(): Int {
        val process = Posix.openProcess(pid)
        val tun = if (process < 0) -1 else Posix.copyDescriptor(process, HOLDER_TUN_FD)
        val reason = Posix.lastError()
        Posix.close(process)
        if (tun < 0) throw RunFailure(explainHandOverFailure(reason))
        val request = ByteBuffer.allocate(40).order(ByteOrder.nativeOrder()).put(DEVICE.toByteArray())
        if (Posix.ioctl(tun, TUNSETIFF, request.putShort(16, TUN_WITH_OFFLOAD_HEADER).array()) < 0) {
            throw RunFailure(explainSetUpFailure("TUNSETIFF: ${Posix.lastError()}"))
        }
        // One read then brings up to 64 kB of an upload. If the kernel refuses, it goes on splitting them itself.
        Posix.ioctl(tun, TUNSETOFFLOAD, CHECKSUMS_AND_SEGMENTATION)
        return tun
    }

    companion object {
        private const val DEVICE = "pingless0"
        private const val HOLDER_TUN_FD = 9
        private const val TUNSETIFF = 0x400454caL
        private const val TUNSETOFFLOAD = 0x400454d0L

        /** IFF_TUN, IFF_NO_PI and IFF_VNET_HDR. */
        private const val TUN_WITH_OFFLOAD_HEADER: Short = 0x5001

        /** TUN_F_CSUM, TUN_F_TSO4 and TUN_F_TSO6. */
        private const val CHECKSUMS_AND_SEGMENTATION = 0x7L

        /** From the range for benchmarks, which no real server has. */
        private const val IPV4 = "198.19.255.2"

        /** The address that the command is given for its [index]th resolver, if the real one cannot cross a TUN. */
        fun resolverAlias(index: Int) = "198.19.255.${53 + index}"

        /**
         * Programs prefer IPv6 from a global address and IPv4 from a unique-local one, so the command's address
         * is of the same sort as the host's. The global one is from a range for documentation.
         */
        fun ipv6Address(global: Boolean) = if (global) "3fff:fff:7069:6e67::2" else "fd70:696e:676c::2"
    }
}
