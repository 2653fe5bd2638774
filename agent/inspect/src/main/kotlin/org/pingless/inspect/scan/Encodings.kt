package org.pingless.inspect.scan

import okio.ByteString
import okio.ByteString.Companion.encodeUtf8
import okio.ByteString.Companion.toByteString
import org.pingless.inspect.scan.Pattern.Edges
import org.pingless.inspect.scan.WatchedValue.Kind
import java.net.URLEncoder

/** Of a longer pattern only the end is kept, which bounds how far windows must overlap. */
internal const val MAX_PATTERN_BYTES = 256

/** Base64 and hex of fewer bytes turn up by chance within a few gigabytes. */
private const val MIN_BYTES_TO_ENCODE = 6
private const val MIN_BYTES_WITHIN_WORDS = 8

private val IPV4 = Regex("""\d+(\.\d+){3}""")
private val UUID_OR_MAC = Regex("""\p{XDigit}{2,}([-:]\p{XDigit}{2,}){4,5}""")

private class Form(val bytes: ByteString, val layers: List<String>, val isCaseSensitive: Boolean = false) {
    fun under(layer: String, bytes: ByteString, isCaseSensitive: Boolean = false) =
        Form(bytes, listOf(layer) + layers, isCaseSensitive)
}

/**
 * Every form in which this value is sought, the simplest first. URL and JSON escapes around a form need no pattern,
 * since [Unescaped] takes them off the traffic, whichever characters an app chose to escape.
 */
internal fun WatchedValue.patterns(): List<Pattern> {
    val spellings = spellings().map { Form(it.encodeUtf8(), emptyList()) }
    val inForms = spellings.map { it.under("url", it.bytes.utf8().replace(' ', '+').encodeUtf8()) }
    val once = spellings.flatMap { encoded(it) + digests(it) }
    val twice = if (kind == Kind.ONE_OF_MANY) emptyList() else spellings.flatMap(::encodedTwice)
    val readable = (spellings + inForms).map { it to edgesOf(it.bytes.size) }
    return (readable + (once + twice).map { it to Edges.ANY })
        .distinctBy { (form) -> if (form.isCaseSensitive) form.bytes else form.bytes.toAsciiLowercase() }
        .map { (form, edges) ->
            val end = form.bytes.substring(maxOf(0, form.bytes.size - MAX_PATTERN_BYTES))
            Pattern(name, end.toByteArray(), form.layers, form.isCaseSensitive, edges)
        }
}

private fun WatchedValue.spellings(): List<String> {
    val bare = if (UUID_OR_MAC.matches(value)) value.filter(Char::isLetterOrDigit) else value
    val cased = listOf(value, bare).flatMap { listOf(it, it.lowercase(), it.uppercase()) }
    return (if (kind == Kind.ONE_OF_MANY) cased.take(2) else cased).distinct().filter(WatchedValue::canBeWatched)
}

private fun WatchedValue.edgesOf(size: Int) = when {
    kind == Kind.LEADING_DIGITS -> Edges.NUMBER_START
    IPV4.matches(value) -> Edges.NUMBER
    size < MIN_BYTES_TO_ENCODE -> Edges.WORD_IN_TEXT
    size < MIN_BYTES_WITHIN_WORDS -> Edges.WORD
    else -> Edges.ANY
}

private fun encodedTwice(plain: Form): List<Form> {
    val inBase64 = plain.under("base64", plain.bytes.base64().encodeUtf8())
    val texts = hex(plain) + digests(plain).filterNot { it.isCaseSensitive }
    val parts = if (plain.bytes.size < MIN_BYTES_TO_ENCODE) digests(plain) else encoded(plain) + digests(plain)
    return (parts + escaped(plain)).flatMap(::encoded) +
        (texts + inBase64).flatMap(::digests).filterNot { it.isCaseSensitive }
}

private fun encoded(form: Form) = if (form.bytes.size < MIN_BYTES_TO_ENCODE) emptyList() else base64(form) + hex(form)

/** Both cases are listed, because they differ under a further layer. */
private fun inHex(bytes: ByteString) = bytes.hex().let { listOf(it.encodeUtf8(), it.uppercase().encodeUtf8()) }

private fun hex(form: Form) = inHex(form.bytes).map { form.under("hex", it) }

/** At each of three alignments and in both alphabets: the characters that do not depend on the bytes around. */
private fun base64(form: Form) = (0..2).flatMap { before ->
    val shifted = (ByteArray(before) + form.bytes.toByteArray()).toByteString()
    listOf(shifted.base64(), shifted.base64Url()).map { text ->
        val own = text.substring((8 * before + 5) / 6, 8 * shifted.size / 6)
        form.under("base64", own.encodeUtf8(), isCaseSensitive = true)
    }
}

private fun digests(form: Form) = with(form.bytes) { listOf("md5" to md5(), "sha1" to sha1(), "sha256" to sha256()) }
    .flatMap { (layer, digest) ->
        inHex(digest).map { form.under(layer, it) } + form.under(layer, digest, isCaseSensitive = true)
    }

/** The ways in which common libraries escape a value, for when that is then encoded again. */
private fun escaped(plain: Form): List<Form> {
    val text = plain.bytes.utf8()
    val inForm = URLEncoder.encode(text, "UTF-8")
    val inUrl = inForm.replace("+", "%20")
    val inScript = "!'()~".fold(inUrl) { url, spared -> url.replace("%%%02X".format(spared.code), "$spared") }
    val inJson = text.replace("\\", "\\\\").replace("\"", "\\\"").replace("\n", "\\n")
    val inAscii = inJson.map { if (it.code < 128) "$it" else "\\u%04x".format(it.code) }.joinToString("")
    val urls = setOf(inForm, inUrl, inScript, inUrl.replace("%2F", "/")) - text
    val jsons = listOf(inJson, inAscii).flatMap { listOf(it, it.replace("/", "\\/")) }.toSet() - text
    return urls.map { plain.under("url", it.encodeUtf8()) } + jsons.map { plain.under("json", it.encodeUtf8()) }
}
