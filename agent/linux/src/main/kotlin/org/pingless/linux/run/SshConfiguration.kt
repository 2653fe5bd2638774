package org.pingless.linux.run

import okio.ByteString
import okio.ByteString.Companion.toByteString
import org.pingless.linux.kernel.Posix
import org.pingless.linux.kernel.glob
import java.io.File
import java.io.IOException
import java.nio.file.Files
import java.nio.file.Path

/**
 * Finds the files that OpenSSH's client would refuse only because it runs in a user namespace.
 *
 * ssh stops unless ~/.ssh/config and every included file belong to root or to the user, and nobody else may write to
 * them. In an ordinary user's namespace root's files appear to be nobody's, so the command is given copies that the
 * user owns. A file that fails ssh's check outside gets no copy, and so fails it inside too.
 *
 * @param watch is told each path or pattern before it is read.
 */
internal class SshConfiguration(private val watch: (File) -> Unit) {
    private val found = LinkedHashMap<String, ByteString>()
    private val visited = HashSet<Pair<String, String>>()

    /** The content of each such file, by its path without symbolic links. */
    fun filesOfRoot(): Map<String, ByteString> {
        // ssh takes the home folder from the user database, as Java does.
        visit("${System.getProperty("user.home")}/.ssh/config", base = "~/.ssh")
        // ssh does not check the system's file itself, unless a file given with -F includes it.
        for (folder in systemFolders()) visit("$folder/ssh_config", base = folder)
        return found
    }

    /** An ssh outside /usr, such as conda's or Homebrew's, has its configuration under its own prefix. */
    private fun systemFolders(): Set<String> {
        val prefixes = programsOnPath("ssh").mapNotNull { it.canonicalFile.parentFile?.parent }
        return setOf("/etc/ssh", "/usr/etc/ssh") + prefixes.flatMap { listOf("$it/etc", "$it/etc/ssh") }
    }

    /** [base] is the folder from which the relative paths in this file start. */
    private fun visit(path: String, base: String) {
        watch(File(path))
        val file = read(path)?.takeIf { visited.add(it.path to base) } ?: return
        if (file.onlyRootMayWrite) found[file.path] = file.content
        for (argument in sshIncludes(file.content.utf8())) {
            val pattern = sshIncludePattern(argument, base, System::getenv)
            // A file may be added later to a folder that has no match yet.
            glob(pattern.substringBeforeLast('/')).forEach { watch(File(it, "*")) }
            glob(pattern).forEach { visit(it, base) }
        }
    }

    private class Contents(val path: String, val content: ByteString, val onlyRootMayWrite: Boolean)

    /** The owner and the content come through one descriptor, so that no one can swap the file in between. */
    private fun read(path: String): Contents? {
        val fd = Posix.open(path, O_PATH_CLOEXEC)
        if (fd < 0) return null
        return try {
            val opened = Path.of("/proc/self/fd/$fd")
            val facts = Files.readAttributes(opened, "unix:uid,mode,size,isRegularFile")
            if (facts["isRegularFile"] != true || facts["size"] as Long > LARGEST_FILE) return null
            val onlyRootMayWrite = facts["uid"] == 0 && ((facts["mode"] as Int) and WRITABLE_BY_GROUP_OR_OTHERS) == 0
            Contents("${Files.readSymbolicLink(opened)}", Files.readAllBytes(opened).toByteString(), onlyRootMayWrite)
        } catch (_: IOException) {
            null
        } finally {
            Posix.close(fd)
        }
    }

    private companion object {
        /** Opening a pipe or a device in this way has no effect on it. */
        const val O_PATH_CLOEXEC = 0x280000
        const val WRITABLE_BY_GROUP_OR_OTHERS = 0b000_010_010
        const val LARGEST_FILE = 16L shl 20
    }
}
