package org.pingless.linux.run

import org.pingless.linux.kernel.NONBLOCK_CLOEXEC
import org.pingless.linux.kernel.Posix
import java.io.File
import java.net.InetAddress

/**
 * Follows the host's files of which the command gets its own version. Network and package managers replace them
 * at any time.
 */
internal class HostFiles(private val chosenResolver: InetAddress?) : AutoCloseable {
    /** Readable when a file may have changed. It is -1 if the user is out of inotify instances. */
    val fd = Posix.inotify_init1(NONBLOCK_CLOEXEC)

    /** Empties [fd]. Call it before the files are read again. */
    fun clearNotices() {
        while (Posix.read(fd, IntArray(1024), 4096) > 0) continue
    }

    fun nameService(): NameService {
        val (resolvConf, nsswitchConf) = listOf("/etc/resolv.conf", "/etc/nsswitch.conf").map(::File).map { file ->
            watch(file)
            runCatching(file::readText).getOrNull()
        }
        return NameService(resolvConf, nsswitchConf, chosenResolver)
    }

    /**
     * The ssh configuration files of which the command needs its own copies. Root needs none: its files stay root's.
     */
    fun sshCopies() = if (Posix.geteuid() == 0) emptyMap() else SshConfiguration(::watch).filesOfRoot()

    override fun close() {
        Posix.close(fd)
    }

    /** Watches [file] by way of its folder, since a watch on the file itself ends when the file is replaced. */
    private fun watch(file: File) {
        val target = runCatching { file.canonicalFile }.getOrDefault(file)
        for (folder in setOfNotNull(file.parent, target.parent)) Posix.inotify_add_watch(fd, folder, CHANGES)
    }

    private companion object {
        /** IN_CLOSE_WRITE, IN_MOVED_TO and IN_CREATE. */
        const val CHANGES = 0x188
    }
}
