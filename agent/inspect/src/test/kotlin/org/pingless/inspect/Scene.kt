package org.pingless.inspect

import org.pingless.inspect.findings.Findings
import org.pingless.inspect.findings.FlowFindings
import org.pingless.inspect.findings.Leak
import org.pingless.inspect.http.Conversation
import org.pingless.inspect.http.HarFile
import org.pingless.inspect.scan.Buffers
import org.pingless.inspect.scan.Matcher
import org.pingless.inspect.scan.WatchedValue
import java.io.ByteArrayOutputStream
import java.net.InetSocketAddress
import java.util.zip.DeflaterOutputStream
import java.util.zip.GZIPOutputStream
import kotlin.random.Random
import kotlin.test.assertEquals

internal const val EMAIL = "Zoë.Synthetic+lab/1@example.org"
internal const val ID = "38400000-8cf0-11bd-b23e-10b96e40000d"

internal val MATCHER = Matcher(
    listOf(
        WatchedValue("email", EMAIL),
        WatchedValue("id", ID),
        WatchedValue("name", "Alice"),
        WatchedValue("person", "Jane Synthetic"),
        WatchedValue("address", "192.0.2.1"),
        WatchedValue("latitude", "52.520", WatchedValue.Kind.LEADING_DIGITS),
    ),
)

/** One flow's findings. Each way of sending also checks that no memory is left held. */
internal class Scene(private val har: HarFile? = null) {
    val leaks = ArrayList<Leak>()
    val findings = Findings(leaks::add)

    val found get() = leaks.map { "${it.name} ${it.encoding}" }
    val unread get() = findings.report().unread.keys.map { it.reason }

    fun flow(app: String = "app") = FlowFindings(findings, { MATCHER }, app, InetSocketAddress("192.0.2.9", 80), null)

    fun scan(pieces: List<ByteArray>) = apply {
        flow().search().stream().use { pieces.forEach(it::write) }
        assertEquals(0, Buffers.usedBytes)
    }

    fun scan(text: String) = scan(listOf(text.toByteArray()))

    fun talk(app: String = "app", script: Conversation.() -> Unit) = apply {
        Conversation(flow(app), har).use(script)
        assertEquals(0, Buffers.usedBytes)
    }
}

internal fun Conversation.send(text: String) = fromApp(text.toByteArray())

internal fun Conversation.answer(text: String) = fromServer { text.toByteArray() }

internal fun post(body: ByteArray, headers: String = "") =
    "POST / HTTP/1.1\r\nHost: example.com\r\n${headers}Content-Length: ${body.size}\r\n\r\n".toByteArray() + body

internal fun gzip(bytes: ByteArray): ByteArray =
    ByteArrayOutputStream().also { GZIPOutputStream(it).use { out -> out.write(bytes) } }.toByteArray()

internal fun zlib(bytes: ByteArray): ByteArray =
    ByteArrayOutputStream().also { DeflaterOutputStream(it).use { out -> out.write(bytes) } }.toByteArray()

internal fun ByteArray.cut(random: Random): List<ByteArray> {
    val longest = listOf(2, 20, 2000).random(random)
    val ends = generateSequence(0) { it + random.nextInt(1, longest) }.takeWhile { it < size }.toList() + size
    return ends.zipWithNext(::copyOfRange)
}

internal fun forSeeds(count: Int, property: (Random) -> Unit) = repeat(count) { seed ->
    try {
        property(Random(seed))
    } catch (failure: Throwable) {
        throw AssertionError("seed $seed: $failure", failure)
    }
}
