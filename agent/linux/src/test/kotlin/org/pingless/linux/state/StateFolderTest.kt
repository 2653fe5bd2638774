package org.pingless.linux.state

import org.junit.Rule
import org.junit.rules.TemporaryFolder
import java.io.File
import java.nio.file.Files
import java.nio.file.Path
import java.nio.file.attribute.PosixFilePermissions
import java.security.Signature
import kotlin.io.path.listDirectoryEntries
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertTrue

class StateFolderTest {
    @get:Rule val folder = TemporaryFolder()

    private fun mode(path: Path) = PosixFilePermissions.toString(Files.getPosixFilePermissions(path))

    @Test fun `the folder, the store and the key are private, whatever the folder is called`() {
        val path = folder.root.toPath().resolve("a?mode=ro &%41#/state")
        StateFolder(path).openStore().close()
        KeyFiles(path).create("one")
        assertEquals("rwx------", mode(path))
        assertEquals(List(2) { "rw-------" }, path.listDirectoryEntries().map(::mode))
        assertTrue(Files.size(path.resolve("store.sqlite")) > 0)
    }

    @Test fun `a key signs from its file until it is deleted`() {
        val publicKey = KeyFiles(folder.root.toPath()).create("one")
        val keys = KeyFiles(folder.root.toPath())
        val verifier = Signature.getInstance("SHA256withECDSA").apply { initVerify(publicKey) }
        verifier.update(byteArrayOf(1))
        assertTrue(verifier.verify(keys.sign("one", byteArrayOf(1))))
        repeat(2) { keys.delete("one") }
        assertEquals(emptyList(), folder.root.toPath().listDirectoryEntries())
    }

    @Test fun `the default folder follows XDG`() {
        fun default(xdg: String?) = StateFolder.default(mapOf("HOME" to "/home/a", "XDG_STATE_HOME" to xdg)::get).path
        assertEquals(Path.of("/x/pingless-agent"), default("/x"))
        for (ignored in listOf(null, "", "relative")) {
            assertEquals(Path.of("/home/a/.local/state/pingless-agent"), default(ignored))
        }
    }

    @Test fun `the clock is the one that the kernel gives as uptime`() {
        fun uptimeMs() = (File("/proc/uptime").readText().substringBefore(' ').toDouble() * 1000).toLong()
        val before = uptimeMs()
        val now = LinuxClock.sinceBootMs()
        assertTrue(now in before - 1..uptimeMs() + 11)
    }
}
