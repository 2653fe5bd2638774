package org.pingless.inspect

import com.squareup.moshi.JsonReader
import io.netty.buffer.ByteBufUtil
import io.netty.buffer.Unpooled
import io.netty.handler.codec.http2.DefaultHttp2Headers
import io.netty.handler.codec.http2.DefaultHttp2HeadersEncoder
import okio.Buffer
import org.pingless.inspect.findings.Unread
import org.pingless.inspect.http.HarFile
import org.pingless.inspect.http.Http2Reader
import org.pingless.inspect.http.MAX_FRAME_BYTES
import java.io.File
import java.nio.ByteBuffer
import java.util.zip.Deflater
import kotlin.test.Test
import kotlin.test.assertEquals

internal const val UPGRADE = "GET / HTTP/1.1\r\nHost: example.com\r\nUpgrade: websocket\r\n\r\n"
internal const val UPGRADED = "HTTP/1.1 101 OK\r\nUpgrade: websocket\r\n\r\n"

internal fun http2Post(body: String): ByteArray {
    fun frame(type: Int, flags: Int, payload: ByteArray) =
        ByteBuffer.allocate(9).putInt((payload.size shl 8) or type).put(flags.toByte()).putInt(1).array() + payload
    val block = Unpooled.buffer()
    val headers = DefaultHttp2Headers().method("POST").path("/").authority("two.example.com").add("x-id", ID)
    DefaultHttp2HeadersEncoder().use { it.encodeHeaders(1, headers, block) }
    val (start, rest) = body.toByteArray().let { it.copyOf(9) to it.copyOfRange(9, it.size) }
    return Http2Reader.PREFACE.toByteArray() + frame(1, 4, ByteBufUtil.getBytes(block)) + frame(0, 0, start) +
        frame(0, 1, rest)
}

class ConversationTest {
    private val email = EMAIL.toByteArray()

    @Test
    fun `each request counts once, however it is cut`() = forSeeds(30) { random ->
        val chunks = email.cut(random).map { "%x\r\n".format(it.size).toByteArray() + it + "\r\n".toByteArray() }
        val stream = "GET /?a=$ID HTTP/1.1\r\nCookie: $ID\r\n\r\n".toByteArray() +
            post(gzip(email + ByteArray(99)), "Content-Encoding: gzip\r\n") +
            "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n".toByteArray() + chunks.reduce(ByteArray::plus) +
            "0\r\nTrailing: Alice\r\n\r\n".toByteArray()
        val scene = Scene().talk { stream.cut(random).forEach(::fromApp) }
        assertEquals(listOf("id plain", "email gzip", "email plain", "name plain"), scene.found)
        assertEquals(emptyList(), scene.unread)
    }

    @Test
    fun `HTTP 2 is read across frames`() = forSeeds(30) { random ->
        val scene = Scene().talk { http2Post(EMAIL).cut(random).forEach(::fromApp) }
        assertEquals(listOf("id plain", "email plain"), scene.found)
        assertEquals(setOf("two.example.com"), scene.leaks.map { it.domain }.toSet())
    }

    @Test
    fun `Brotli is opened, and an unknown or damaged compression is listed`() {
        // One uncompressed block and an empty last one (RFC 7932, section 9.2).
        val header = ((email.size - 1) shl 4) or (1 shl 20)
        val brotli = ByteArray(3) { (header shr 8 * it).toByte() } + email + 3
        fun sent(body: ByteArray, coding: String) =
            Scene().talk { fromApp(post(body, "Content-Encoding: $coding\r\n")) }
        assertEquals(setOf("email br", "email plain"), sent(brotli, "br").found.toSet())
        for (coding in listOf("zstd", "gzip")) {
            with(sent(email, coding)) {
                assertEquals(
                    listOf(Unread.UNKNOWN_COMPRESSION) to listOf("email plain"),
                    unread to found,
                )
            }
        }
    }

    @Test
    fun `WebSocket messages are unmasked, joined and inflated with their history`() = forSeeds(20) { random ->
        fun frame(first: Int, payload: ByteArray) = random.nextBytes(4).let { mask ->
            byteArrayOf(first.toByte(), (0x80 or payload.size).toByte()) + mask +
                ByteArray(payload.size) { (payload[it].toInt() xor mask[it % 4].toInt()).toByte() }
        }
        val deflater = Deflater(6, true)
        fun deflated() = ByteArray(99).let { out ->
            deflater.setInput(email)
            out.copyOf(deflater.deflate(out, 0, out.size, Deflater.SYNC_FLUSH) - 4)
        }
        val frames =
            frame(0x01, email.copyOf(9)) + frame(0x89, ByteArray(0)) + frame(0x80, email.drop(9).toByteArray()) +
                frame(0xc1, deflated()) + frame(0xc1, deflated())
        val scene = Scene().talk {
            send(UPGRADE)
            answer(UPGRADED)
            frames.cut(random).forEach(::fromApp)
            fromApp(ByteBuffer.allocate(14).putShort(0x82ff.toShort()).putLong(MAX_FRAME_BYTES + 1L).array())
        }
        assertEquals(listOf("email plain", "email deflate", "email deflate"), scene.found)
        assertEquals(listOf(Unread.LIMIT), scene.unread)
    }

    @Test
    fun `what is not HTTP is searched as bytes, and listed`() = forSeeds(10) { random ->
        for (text in listOf("USER $ID", "USER $ID\r\n", "\u0001$ID")) {
            val scene = Scene().talk { text.toByteArray().cut(random).forEach(::fromApp) }
            assertEquals(listOf("id plain") to listOf(Unread.UNKNOWN_PROTOCOL), scene.found to scene.unread)
        }
        val tunnel = Scene().talk {
            send("CONNECT example.com:443 HTTP/1.1\r\n\r\n")
            answer("HTTP/1.1 200 OK\r\n\r\n")
            send("\u0016\u0003\u0001")
        }
        assertEquals(listOf(Unread.TUNNELLED), tunnel.unread)
    }

    @Test
    fun `a long value is pointed out once a second app sends it`() {
        val scene = Scene()
        val request = "GET /0a1b2c3d4e5f6a7b8c?u=%229f8e7d6c5b4a39281706%22&v=$ID HTTP/1.1\r\nHost: example.com\r\n\r\n"
        repeat(2) { scene.talk("one") { send(request) } }
        assertEquals(emptyList(), scene.findings.report().shared)
        val shared = scene.talk("two") { send(request) }.findings.report().shared.single()
        assertEquals(20 to setOf("one", "two"), shared.length to shared.senders.keys)
    }

    @Test
    fun `a HAR pairs answers with requests, and is whole before it is closed`() {
        val file = File.createTempFile("pingless", ".har").apply { deleteOnExit() }
        HarFile(file, "1") { throw it }.use { har ->
            Scene(har).talk {
                send("HEAD /a HTTP/1.1\r\nHost: example.com\r\n\r\nGET /b HTTP/1.1\r\nHost: bad host\r\n\r\n")
                answer("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n")
                answer("HTTP/1.1 404 No\r\nContent-Encoding: gzip\r\n\r\n")
                fromServer { gzip("gone".toByteArray()) }
            }
            fun Any?.at(vararg path: String) = path.fold(this) { node, key -> (node as Map<*, *>)[key] }
            val entries = JsonReader.of(
                Buffer().write(file.readBytes()),
            ).readJsonValue().at("log", "entries") as List<*>
            assertEquals(
                listOf("http://example.com/a" to "", "http://192.0.2.9:80/b" to "gone"),
                entries.map { it.at("request", "url") to it.at("response", "content", "text") },
            )
        }
    }
}
