package org.pingless.linux.host

import org.junit.Rule
import org.junit.rules.TemporaryFolder
import org.pingless.schema.App
import org.pingless.schema.OwnerKind.OWNER_KIND_APP
import org.pingless.schema.OwnerKind.OWNER_KIND_BROWSER
import java.io.File
import java.nio.channels.FileChannel
import java.nio.file.Files
import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertNull
import kotlin.test.assertTrue

class BrowsersTest {
    @get:Rule val folder = TemporaryFolder()
    private val self = ProcessHandle.current().pid().toInt()

    private fun appOf(executable: String) = withCat("cat") { _, pid ->
        Browsers(emptySet()) { false }.appOf(Holder(pid, executable))
    }

    /** Gives [look] the process ids of [command] and of the `cat` that it is or starts. */
    private fun <T> withCat(vararg command: String, look: (Int, Int) -> T) = ProcessBuilder(*command).start().run {
        outputStream.use { input ->
            input.apply { write(0) }.flush()
            inputStream.read()
            look(pid().toInt(), descendants().findAny().orElse(toHandle()).pid().toInt())
        }
    }

    private fun kindOfCat(vararg command: String, registered: Set<String> = emptySet(), inRun: Boolean = false) =
        withCat(*command) { first, cat ->
            val browsers = Browsers(registered) { it == first || (inRun && it == self) }
            browsers.appOf(Holder(cat, checkNotNull(executableOf(cat))))?.kind
        }

    private fun registered(vararg variables: Pair<String, String>): Set<String> {
        fun with(data: String) = registeredBrowsers((mapOf("XDG_DATA_DIRS" to data) + variables)::get)
        return with(folder.root.path) - registeredBrowsers(mapOf("XDG_DATA_DIRS" to "/none")::get)
    }

    private fun entry(name: String, text: String) =
        File(folder.root, "applications/$name.desktop").apply { parentFile.mkdirs() }.writeText(text)

    @Test fun `browsers are known under the names that distributions give them`() {
        for (name in listOf("firefox-esr", ".firefox-wrapped", "chrome", "chromium.bin", "WebKitNetworkProcess")) {
            assertEquals(App(name, kind = OWNER_KIND_BROWSER), appOf("/usr/lib/x/$name"))
        }
    }

    @Test fun `other programs are apps, even after an upgrade has replaced their file`() {
        for (name in listOf("curl", "operator", "zenity", "python3.11")) {
            assertEquals(App(name, kind = OWNER_KIND_APP), appOf("/usr/bin/$name (deleted)"))
        }
    }

    @Test fun `a program that has ended unjudged is unknown`() {
        assertNull(Browsers(emptySet()) { false }.appOf(Holder(-1, "/usr/bin/curl")))
    }

    @Test fun `what a registered script starts is a browser`() {
        val script = folder.newFile("surf board").apply { writeText("cat; true") }.path
        assertEquals(OWNER_KIND_APP, kindOfCat("sh", "-e", script))
        assertEquals(OWNER_KIND_BROWSER, kindOfCat("sh", "-e", script, registered = setOf("surf board")))
    }

    @Test fun `what a program with a web engine starts is a browser, unless that program is outside the run`() {
        assertEquals(OWNER_KIND_APP, kindOfCat("cat", inRun = true))
        val engine = folder.newFile("icudtl.dat").apply { writeText("?") }
        val mapped = FileChannel.open(engine.toPath()).use { it.map(FileChannel.MapMode.READ_ONLY, 0, 1) }
        assertEquals(OWNER_KIND_BROWSER to OWNER_KIND_APP, kindOfCat("cat", inRun = true) to kindOfCat("cat"))
        assertEquals('?'.code.toByte(), mapped.get())
    }

    @Test fun `a program's ancestors are read once for a burst of connections, and again soon after`() {
        var nanos = 0L
        var parentsRead = 0
        val browsers = Browsers(emptySet(), { nanos }) { false.also { parentsRead++ } }
        withCat("cat") { _, pid ->
            repeat(100) { assertEquals(OWNER_KIND_APP, browsers.appOf(Holder(pid, "/bin/cat"))?.kind) }
            assertEquals(1, parentsRead)
            assertEquals(OWNER_KIND_BROWSER, browsers.appOf(Holder(pid, "/bin/firefox"))?.kind, "after an exec")
            nanos += 101_000_000
            browsers.appOf(Holder(pid, "/bin/cat"))
            assertEquals(2, parentsRead)
        }
    }

    @Test fun `the desktop's entries and BROWSER name browsers, but never their launchers`() {
        val program = folder.newFile("real-one")
        Files.createSymbolicLink(File(folder.root, "link").toPath(), program.toPath())
        entry("a", "[Desktop Entry]\nExec=env A=b link --new %U\nMimeType=text/html;x-scheme-handler/https;\n")
        entry("wine/b", "Categories = Network;WebBrowser;\r\nExec = python3 -u \"/opt/my surf.py\" %u\r\n")
        entry("c", "Exec=mailer %u\nMimeType=x-scheme-handler/mailto;\nComment=Not a WebBrowser\n")
        val found = registered("PATH" to folder.root.path, "BROWSER" to "texty %s:sh")
        assertEquals(setOf("link", "real-one", "my surf.py", "texty"), found)
    }

    @Test fun `no entry makes a shell a browser, or stops a run`() {
        val random = Random(14)
        val pieces =
            listOf("Exec=", "Categories=WebBrowser\n", "\n", "\"", " ", "sh", "/", "%", "=", "\u0000", "é", "x")
        repeat(200) { entry("$it", "Exec=" + List(20) { pieces.random(random) }.joinToString("")) }
        val found = registered()
        assertTrue(found.isNotEmpty() && "sh" !in found, "$found")
    }
}
