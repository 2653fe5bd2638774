package org.pingless.inspect

import okio.ByteString.Companion.encodeUtf8
import okio.ByteString.Companion.toByteString
import org.pingless.inspect.findings.Unread
import java.net.URLEncoder
import java.util.Base64
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertTrue

class ScanTest {
    private fun url(bytes: ByteArray) =
        URLEncoder.encode(bytes.toString(Charsets.ISO_8859_1), "ISO-8859-1").toByteArray()

    private fun json(bytes: ByteArray) = bytes.decodeToString().map {
        when (it) {
            in "\"\\/" -> "\\$it"
            in ' '..'~' -> "$it"
            else -> "\\u%04x".format(it.code)
        }
    }.joinToString("").toByteArray()

    private val encodings = mapOf<String, (ByteArray) -> ByteArray>(
        "url" to ::url,
        "json" to ::json,
        "base64" to Base64.getEncoder()::encode,
        "base64url" to Base64.getUrlEncoder().withoutPadding()::encode,
        "hex" to { it.toByteString().hex().toByteArray() },
        "HEX" to { it.toByteString().hex().uppercase().toByteArray() },
    )
    private val hashes = mapOf<String, (ByteArray) -> ByteArray>(
        "md5" to { it.toByteString().md5().hex().toByteArray() },
        "sha1" to { it.toByteString().sha1().hex().toByteArray() },
        "sha256" to { it.toByteString().sha256().hex().toByteArray() },
    )

    @Test
    fun `a value is found under any two layers, at any alignment, however it is cut`() = forSeeds(6) { random ->
        fun padded(bytes: ByteArray) = " ".repeat(random.nextInt(4)).toByteArray() + bytes + " }".toByteArray()
        val outers = encodings + ("gzip" to ::gzip) + ("wrapped" to Base64.getMimeEncoder()::encode)
        for ((innerName, inner) in encodings + hashes + ("gzip" to ::gzip)) {
            for ((outerName, outer) in outers) {
                if (innerName == "gzip" && outerName == "json") continue
                val first = inner(EMAIL.toByteArray().let { if (innerName in hashes) it else padded(it) })
                val sent = padded(outer(if (innerName == "gzip") first else padded(first)))
                val names = Scene().scan(sent.cut(random)).leaks.map { it.name }
                assertEquals(setOf("email"), names.toSet(), "$outerName of $innerName")
            }
        }
    }

    @Test
    fun `layers are named from the outside in`() {
        val email = EMAIL.toByteArray()
        val base64 = encodings.getValue("base64")
        val cases = mapOf(
            "plain" to EMAIL.uppercase().toByteArray(),
            "url" to url(email),
            "url+url" to url(url(email)),
            "url+json" to url(json(email.copyOf())).decodeToString().replace("%40", "@").toByteArray(),
            "base64+url" to base64(url(email)),
            "base64+gzip" to base64(gzip(email)),
            "base64+deflate" to base64(zlib(email)),
            "gzip+base64" to gzip(base64(email)),
            "deflate" to zlib(email),
            "sha256" to EMAIL.lowercase().encodeUtf8().sha256().hex().uppercase().toByteArray(),
            "base64+sha1" to EMAIL.encodeUtf8().sha1().base64().toByteArray(),
            "sha256+md5" to hashes.getValue("sha256")(hashes.getValue("md5")(email)),
        )
        for ((layers, sent) in cases) assertEquals(listOf("email $layers"), Scene().scan(listOf(sent)).found)
    }

    @Test
    fun `other spellings are found`() {
        assertEquals(listOf("id plain"), Scene().scan(ID.replace("-", "").uppercase()).found)
        assertEquals(listOf("id md5"), Scene().scan(ID.uppercase().encodeUtf8().md5().hex()).found)
        assertEquals(listOf("person url"), Scene().scan("n=Jane+Synthetic").found)
    }

    @Test
    fun `a short value or a number counts only on its own`() = forSeeds(20) { random ->
        fun found(text: String) = Scene().scan(text.toByteArray().cut(random)).found
        assertEquals(emptyList(), found("malice Alices 192.0.2.15 1192.0.2.1 152.520"))
        assertEquals(listOf("name plain", "address plain", "latitude plain"), found("alice,192.0.2.1,52.52008"))
        assertEquals(listOf("name plain"), found("%22Alice%22"))
    }

    @Test
    fun `clean bytes match nothing in any encoding`() = forSeeds(3) { random ->
        val clean = random.nextBytes(200_000)
        for (sent in encodings.values.map {
            it(clean)
        } + clean) {
            assertEquals(emptyList(), Scene().scan(listOf(sent)).found)
        }
    }

    @Test
    fun `deeper nesting and bombs are listed as unread`() {
        val email = EMAIL.toByteArray()
        assertEquals(listOf("email gzip+gzip"), Scene().scan(listOf(gzip(gzip(email + ByteArray(999))))).found)
        assertEquals(listOf(Unread.LIMIT), Scene().scan(listOf(gzip(gzip(gzip(email))))).unread)
        val bomb = Scene().scan(listOf(gzip(ByteArray(65 shl 20) + email), email))
        assertEquals(listOf(Unread.LIMIT) to listOf("email plain"), bomb.unread to bomb.found)
    }

    @Test
    fun `a value in a domain is not kept`() {
        val scene = Scene()
        scene.flow().copy(domain = "$ID.t.example.com").search().whole(ID.toByteArray())
        assertEquals("*.t.example.com", scene.leaks.single().domain)
        assertTrue(ID !in "${scene.findings.report()}")
    }

    @Test
    fun `the fuzzers' properties hold for spoilt traffic`() = forSeeds(200) { random ->
        val bytes = listOf(
            post(gzip(EMAIL.toByteArray()), "Content-Encoding: gzip\r\n"),
            http2Post(EMAIL),
            url(gzip(ByteArray(9))),
        )
            .random(random)
        repeat(random.nextInt(4)) { bytes[random.nextInt(bytes.size)] = random.nextInt().toByte() }
        ScanFuzzer.fuzzerTestOneInput(bytes)
        ConversationFuzzer.fuzzerTestOneInput(bytes)
    }
}
