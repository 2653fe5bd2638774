package org.pingless.inspect.findings

import okio.ByteString
import okio.ByteString.Companion.encodeUtf8
import okio.ByteString.Companion.toByteString
import org.pingless.inspect.scan.unescaped
import org.pingless.measure.recentlyUsed
import java.security.SecureRandom

/**
 * Notices a long value that several apps send. That is how an identifier shows which the device cannot know. A value
 * is remembered by a hash, under a key that ends with the process.
 */
internal class RecurringValues {
    private class Seen(val length: Int) {
        val senders = LinkedHashMap<String, MutableSet<Destination>>()
    }

    private val key = ByteArray(16).also(SecureRandom()::nextBytes).toByteString()
    private val recent = recentlyUsed<ByteString, Seen>(MAX_REMEMBERED)
    private val shared = LinkedHashMap<ByteString, Seen>()

    fun add(value: String, app: String, to: Destination) {
        val hash = value.lowercase().encodeUtf8().hmacSha256(key)
        val seen = shared[hash] ?: recent.getOrPut(hash) { Seen(value.length) }
        seen.senders.getOrPut(app, ::LinkedHashSet).let { if (it.size < MAX_DESTINATIONS) it.add(to) }
        if (seen.senders.size > 1 && shared.size < MAX_SHARED) shared[hash] = seen
    }

    fun shared() = shared.values.map { seen -> SharedValue(seen.length, seen.senders.mapValues { it.value.toSet() }) }

    private companion object {
        const val MAX_REMEMBERED = 20_000
        const val MAX_SHARED = 100
        const val MAX_DESTINATIONS = 8
    }
}

private val WORD = Regex("[A-Za-z0-9_-]{16,}")
private const val MAX_LENGTH = 128
private const val MAX_PER_TEXT = 32

/** The words of [text] that look random: long ones, which change between letters and digits several times. */
internal fun longValuesIn(text: ByteArray): List<String> =
    WORD.findAll(unescaped(text).toString(Charsets.ISO_8859_1)).map { it.value }.filter { word ->
        word.length <= MAX_LENGTH && word.filter(Char::isLetterOrDigit).map(Char::isDigit).zipWithNext()
            .count { (one, next) -> one != next } >= 4
    }.take(MAX_PER_TEXT).toList()
