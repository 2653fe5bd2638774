package org.pingless.measure

import java.security.MessageDigest

// TLS messages from the structures of RFC 5246 and RFC 8446.

internal fun octets(vararg values: Int) = ByteArray(values.size) { values[it].toByte() }

internal fun short(bytes: ByteArray) = octets(bytes.size) + bytes

internal fun extension(type: Int, body: ByteArray = ByteArray(0)) = words(type) + framed(body)

internal fun alpn(vararg names: String) =
    extension(16, framed(names.fold(ByteArray(0)) { all, name -> all + short(name.toByteArray()) }))

internal fun message(type: Int, body: ByteArray = ByteArray(0)) = octets(type, 0) + framed(body)

internal fun record(type: Int, body: ByteArray) = octets(type, 3, 3) + framed(body)

internal val EARLY_DATA = extension(42)
internal val PRE_SHARED_KEY = extension(41, words(0))
internal val ENCRYPTED_HELLO = extension(0xfe0d, ByteArray(200))
internal val CHANGE_CIPHER = record(20, octets(1))
internal val ENCRYPTED = record(23, ByteArray(53) { 22 })

/** A Finished before TLS 1.3. Its bytes would be a nonsensical message if they were read as plain text. */
internal val FINISHED = record(22, ByteArray(40) { 2 })

/** It has GREASE, and a key share as large as a post-quantum one. */
internal fun clientHello(name: String? = "Mail.Example.com.", extensions: ByteArray = ByteArray(0)): ByteArray {
    val serverName = name?.let { extension(0, framed(octets(0) + framed(it.toByteArray()))) } ?: ByteArray(0)
    val all = extension(0x3a3a) + extension(51, ByteArray(1220)) + serverName + extensions
    val ciphers = framed(words(0x8a8a, 0x1301))
    return message(1, words(0x0303) + ByteArray(32) + short(ByteArray(32)) + ciphers + short(octets(0)) + framed(all))
}

internal fun serverHello(
    version: Int = 0x0304,
    extensions: ByteArray = ByteArray(0),
    retry: Boolean = false,
    cipherSuite: Int = 0x1301,
): ByteArray {
    val random = MessageDigest.getInstance("SHA-256").digest((if (retry) "HelloRetryRequest" else "").toByteArray())
    val all = extensions + if (version >= 0x0304) extension(43, words(version)) else ByteArray(0)
    val start = words(minOf(version, 0x0303)) + random + short(ByteArray(32)) + words(cipherSuite) + octets(0)
    return message(2, if (all.isEmpty()) start else start + framed(all))
}
