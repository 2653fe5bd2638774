package org.pingless.linux.cli

import org.junit.Rule
import org.junit.rules.TemporaryFolder
import org.pingless.linux.state.LinuxClock
import org.pingless.linux.state.StateFolder
import org.pingless.schema.Kind
import org.pingless.store.RecordWriter
import java.io.ByteArrayOutputStream
import java.io.PrintStream
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals

private const val HTTPS_LINK = "pingless://join?grpc=https://127.0.0.1:1&web=https://127.0.0.1:1"

class CommandLineTest {
    @get:Rule val folder = TemporaryFolder()

    private data class Result(val status: Int, val out: String, val err: String)

    private fun agent(vararg arguments: String, state: String = folder.root.path): Result {
        val (out, err) = List(2) { ByteArrayOutputStream() }
        val terminal = Terminal(PrintStream(out), PrintStream(err), readLine = { null }, isTerminal = { false })
        val status = execute(arguments.asList() + listOf("--state", state), terminal)
        return Result(status, out.toString().trim(), err.toString().trim())
    }

    @Test fun `stats groups one kind by app or domain`() {
        assertEquals(Result(0, "[]", ""), agent("stats", "--format", "json"))
        RecordWriter(StateFolder(folder.root.toPath())::openStore, LinuxClock, onFailure = { throw it }).use {
            listOf(connect("curl", 10_000), connect("curl", 30_000), TIMED_OUT).forEach(it::submit)
            it.submit(connect("curl", 5_000).copy(kind = Kind.KIND_DNS, domain = "a.example"))
        }
        assertEquals(
            """[{"app":"curl","attempts":2,"samples":2,"failures":0,"median_ms":20.0,"p95_ms":29.0},""" +
                """{"app":null,"attempts":1,"samples":0,"failures":1,"median_ms":null,"p95_ms":null}]""",
            agent("stats", "--format", "json").out,
        )
        val table = """
            domain     attempts  samples  failures  median ms  p95 ms
            a.example         1        1         0       5.00    5.00
        """
        assertEquals(table.trimIndent(), agent("stats", "--by", "domain", "--kind", "dns").out)
    }

    @Test fun `a failure is one line that names its cause`() = listOf(
        Triple(agent("upload"), 1, "has not joined"),
        Triple(agent("upload", "--dry-run"), 1, "has not joined"),
        Triple(agent("join", HTTPS_LINK, "--ca", folder.newFile().path), 1, "no BEGIN CERTIFICATE"),
        Triple(agent("join", HTTPS_LINK, "--ca", "${folder.root}/absent.pem"), 1, "absent.pem"),
        Triple(agent("join", HTTPS_LINK.replace("https", "http"), "--ca", folder.newFile().path), 1, "http link"),
        Triple(agent("leave", "--yes"), 1, "has not joined"),
        Triple(agent("join", "pingless://join?grpc=http://127.0.0.1:1"), 1, "no web address"),
        Triple(agent("stats", state = folder.newFile().path), 1, "not a folder"),
        Triple(agent("stats", state = ""), 2, "--state"),
        Triple(agent("stats", "--by", "\u001b[2J", "--kind", "x"), 2, "\\u001b[2J"),
        Triple(agent("join"), 2, "missing argument"),
    ).forEach { (result, status, cause) ->
        assertEquals(Triple(status, "", 1), Triple(result.status, result.out, result.err.lines().size), result.err)
        assertContains(result.err, cause)
    }

    @Test fun `every command has help`() = listOf("join", "upload", "status", "stats", "leave").forEach {
        val result = agent(it, "--help")
        assertEquals(0, result.status)
        assertContains(result.out, "Usage: pingless-agent $it")
    }

    @Test fun `only a yes at a terminal is consent`() {
        fun confirms(answer: String?, atTerminal: Boolean) =
            Terminal(err = PrintStream(ByteArrayOutputStream()), readLine = { answer }, isTerminal = { atTerminal })
                .confirm("Join?")
        val answers = listOf("y", " YES ", "", "n", "yesterday", null)
        assertEquals(listOf("y", " YES "), answers.filter { confirms(it, atTerminal = true) })
        assertEquals(emptyList(), answers.filter { confirms(it, atTerminal = false) })
    }
}
