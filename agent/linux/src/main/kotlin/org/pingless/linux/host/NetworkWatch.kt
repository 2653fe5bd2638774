package org.pingless.linux.host

import org.pingless.linux.kernel.NONBLOCK_CLOEXEC
import org.pingless.linux.kernel.Posix
import org.pingless.linux.run.RunFailure

/** Follows the host's network. The kernel makes [fd] readable when a link, address, route or rule changes. */
internal class NetworkWatch : AutoCloseable {
    val fd = Posix.socket(AF_NETLINK, SOCK_RAW or NONBLOCK_CLOEXEC, NETLINK_ROUTE)

    init {
        // A struct sockaddr_nl is three ints: the family, a port that the kernel picks, and the groups to hear.
        if (fd < 0 || Posix.bind(fd, intArrayOf(AF_NETLINK, 0, LINKS_ADDRESSES_ROUTES), 12) < 0) {
            throw RunFailure("cannot watch the host's network: ${Posix.lastError()}")
        }
    }

    @Volatile var current = HostNetwork()
        private set

    /** Reads the network again, once [fd] is readable. Returns whether the host is on another network now. */
    fun update(): Boolean {
        // The notices themselves are not needed, so each is cut to one int.
        while (Posix.read(fd, IntArray(1), 4) > 0) continue
        val before = current
        current = HostNetwork()
        return current.differsFrom(before)
    }

    override fun close() {
        Posix.close(fd)
    }

    private companion object {
        const val AF_NETLINK = 16
        const val SOCK_RAW = 3
        const val NETLINK_ROUTE = 0

        /**
         * Of both families, with routing rules, and IPv6's link settings, which a router's advertisement can change.
         */
        const val LINKS_ADDRESSES_ROUTES = 0x40dd1
    }
}
