package org.pingless.linux.run

import java.net.InetAddress
import java.net.UnknownHostException

/**
 * How the command looks names up: as the host does, but with every query crossing the TUN.
 *
 * @param resolvConf the host's, or null if it has none. Likewise [nsswitchConf].
 * @param chosen replaces the host's resolvers.
 */
internal class NameService(resolvConf: String?, nsswitchConf: String?, chosen: InetAddress?) {
    private val settings = resolvConf.orEmpty().lines().map { it.trim().split(Regex("\\s+")) }

    /** The resolvers to use. As in the C library, there are at most three, and the default is the loopback. */
    private val resolvers = listOfNotNull(chosen)
        .ifEmpty { settings.filter { it[0] == "nameserver" }.mapNotNull { it.getOrNull(1)?.let(::parseAddress) } }
        .ifEmpty { listOf(InetAddress.getByName("127.0.0.1")) }
        .map { if (it.isAnyLocalAddress) InetAddress.getByName("127.0.0.1") else it }
        .distinct()
        .take(3)

    /** The resolvers that the command is given. It cannot reach the host's loopback or link, so those get stand-ins. */
    private val given = resolvers.mapIndexed { index, it ->
        if (it.isLoopbackAddress || it.isLinkLocalAddress) InetAddress.getByName(Namespace.resolverAlias(index)) else it
    }

    val aliases: Map<InetAddress, InetAddress> = given.zip(resolvers).filter { it.first != it.second }.toMap()

    /** Replacements for files in /etc. Only a file that exists can be mounted over. */
    val files: Map<String, String> = buildMap {
        val others = settings.filter { it[0] in setOf("search", "domain", "options", "sortlist") }
        val lines = given.map { "nameserver ${it.hostAddress}" } + others.map { it.joinToString(" ") }
        if (resolvConf != null) put("resolv.conf", lines.joinToString("\n", postfix = "\n"))
        val direct = nsswitchConf?.replace(Regex("(?m)^\\s*hosts:[^#\n]*")) { withoutResolved(it.value) }
        if (direct != null && direct != nsswitchConf) put("nsswitch.conf", direct)
    }

    /**
     * Takes systemd-resolved out of a `hosts:` line. Its module asks through a socket file, and would bypass the TUN.
     */
    private fun withoutResolved(hosts: String) =
        hosts.replace(Regex("\\bresolve\\b(\\s*\\[[^]]*])?"), if (Regex("\\bdns\\b") in hosts) "" else "dns")
}

/** Parses an IP address, or returns null. It never looks a name up. */
internal fun parseAddress(text: String): InetAddress? {
    val isIpv4 = Regex("\\d{1,3}(\\.\\d{1,3}){3}").matches(text) && text.split('.').all { it.toInt() < 256 }
    if (!isIpv4 && ':' !in text) return null
    return try {
        InetAddress.getByName(if (isIpv4) text else "[${text.removeSurrounding("[", "]")}]")
    } catch (_: UnknownHostException) {
        null
    }
}
