package org.pingless.linux.cli

import org.junit.Rule
import org.junit.rules.TemporaryFolder
import org.pingless.linux.state.LinuxClock
import org.pingless.linux.state.StateFolder
import org.pingless.measure.Measurement
import org.pingless.schema.Kind
import org.pingless.schema.Load
import org.pingless.schema.LoadDirection
import org.pingless.store.LabelledRun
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

    @Test fun `stats says what is wrong, in text and JSON, and keeps heavy load out of its times`() {
        assertEquals("[]", agent("stats", "--show", "answers", "--format", "json").out)
        assertContains(agent("stats", "--show", "answers").out, "no one cause")
        RecordWriter(StateFolder(folder.root.toPath())::openStore, LinuxClock, onFailure = { throw it }).use {
            for (second in 1..10) {
                val idle = connect(
                    "curl",
                    20_000,
                ).copy(timeMs = LinuxClock.wallMs() - 1000 * second, load = Load.LOAD_IDLE)
                it.submit(idle)
                it.submit(
                    idle.copy(
                        rttUs = 320_000,
                        load = Load.LOAD_HEAVY,
                        loadDirection = LoadDirection.LOAD_DIRECTION_UPLOAD,
                    ),
                )
            }
        }
        val text = """
            app   attempts  samples  failures  median ms  p95 ms
            curl        20       10         0      20.00   20.00

            under load  network  samples  idle ms  loaded ms  added ms  responsiveness
            upload            -       10    20.00     320.00    300.00            poor

            Your connection lags during uploads.
              Servers answer in 20 ms when the connection is quiet, but in 320 ms while this computer uploads.
        """
        assertContains(agent("stats").out, text.trimIndent())
        val figures = """"load_direction":"upload","network":null,"samples":10,"idle_ms":20.0,"loaded_ms":320.0,""" +
            """"added_ms":300.0,"responsiveness":"poor""""
        assertEquals("[{$figures}]", agent("stats", "--show", "load", "--format", "json").out)
        val answers = agent("stats", "--show", "answers", "--format", "json").out
        assertContains(answers, """[{"answer":"load",$figures,""")
        assertContains(answers, """"title":"Your connection lags during uploads","evidence":"Servers answer in 20 ms""")
    }

    private fun run(label: String?, records: List<Measurement>) {
        val state = StateFolder(folder.root.toPath())
        RecordWriter(state::openStore, LinuxClock, onFailure = { throw it }, run = label?.let(::LabelledRun))
            .use { records.forEach(it::submit) }
    }

    private fun connects(domain: String, vararg ms: Int) = ms.map { connect("curl", it * 1000L).copy(domain = domain) }

    @Test fun `stats and compare read the runs of a label`() {
        repeat(2) { run("main", connects("api.example", 20, 21, 22) + connects("old.example", 5)) }
        run(null, connects("api.example", 900))
        run("it's\u001b", connects("api.example", 40, 41, 42, 43, 44, 45) + connects("old.example", 90) + TIMED_OUT)
        assertContains(agent("stats", "--label", "main", "--format", "json").out, """"attempts":8,""")
        val table = """
            domain                     main  samples  it's\u001b  samples  change
            (all)        connections      4                    8               +4
                         failures         0                    1               +1
                         connect ms   20.50        8       43.00        7  +22.50
            192.0.2.1    connections      0                    1               +1              new
                         failures         0                    1               +1              new
            api.example  connections      3                    6               +3
                         connect ms   21.00        6       42.50        6  +21.50           slower
            old.example  connections      1                    1               +0
                         connect ms    5.00        2       90.00        1  +85.00  too few samples
        """
        val (shown, notes) = agent("compare", "main", "it's\u001b").out.split("\n\n")
        assertEquals(table.trimIndent(), shown)
        assertContains(notes, "main has 2 runs")
        assertContains(
            agent("compare", "it's\u001b", "main", "--format", "json").out,
            """{"domain":"api.example","figure":"connect_median_ms","first":42.5,"first_samples":6,""" +
                """"second":21.0,"second_samples":6,"change":-21.5,"verdict":"faster"}""",
        )
        assertContains(agent("compare", "main", "mian").err, "the latest labels are it's\\u001b, main")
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
        Triple(agent("stats", "--label", "absent"), 1, "no stored run has the label absent"),
        Triple(agent("compare", "one"), 2, "LABEL"),
        Triple(agent("stats", "--show", "data", "--label", "a"), 2, "--label"),
        Triple(agent("join"), 2, "missing argument"),
    ).forEach { (result, status, cause) ->
        assertEquals(Triple(status, "", 1), Triple(result.status, result.out, result.err.lines().size), result.err)
        assertContains(result.err, cause)
    }

    @Test fun `every command has help`() = listOf("join", "upload", "status", "stats", "compare", "leave").forEach {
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
