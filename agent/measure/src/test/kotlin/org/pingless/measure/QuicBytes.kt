package org.pingless.measure

import okio.ByteString.Companion.decodeHex
import javax.crypto.Cipher
import javax.crypto.Mac
import javax.crypto.spec.GCMParameterSpec
import javax.crypto.spec.SecretKeySpec

// QUIC packets from RFC 9000, 9001 and 9369. The system tests show that real clients agree.

internal const val QUIC_V2 = 0x6b3343cf
internal val FIRST_ID = ByteArray(8) { 1 }
internal val CLIENT_ID = ByteArray(4) { 2 }
internal val SERVER_ID = ByteArray(9) { 3 }
internal val PING = octets(1)
internal val CLOSE = octets(0x1c, 2, 0, 0)

private fun varint(value: Int) = words(0x4000 or value)

internal fun crypto(bytes: ByteArray, offset: Int = 0) = octets(6) + varint(offset) + varint(bytes.size) + bytes

internal fun ack(largest: Int) = octets(2, largest, 0, 0, 0)

/** [type] is version 1's number for it. */
internal fun longHeader(type: Int, to: ByteArray, from: ByteArray, version: Int = 1): ByteArray {
    val bits = if (version == QUIC_V2) (type + 1) % 4 else type
    return octets(0xc1 or (bits shl 4)) + words(version shr 16, version) + short(to) + short(from)
}

internal fun handshakePacket(to: ByteArray, from: ByteArray, version: Int = 1) =
    longHeader(2, to, from, version) + varint(60) + ByteArray(60) { 9 }

internal fun oneRttPacket(to: ByteArray = SERVER_ID) = octets(0x41) + to + ByteArray(30) { 9 }

internal fun clientInitial(
    frames: ByteArray,
    number: Int = 0,
    keyId: ByteArray = FIRST_ID,
    to: ByteArray = keyId,
    from: ByteArray = CLIENT_ID,
    version: Int = 1,
) = initial("client in", frames.copyOf(maxOf(frames.size, 1200)), number, keyId, to, from, version)

internal fun serverInitial(
    frames: ByteArray,
    keyId: ByteArray = FIRST_ID,
    to: ByteArray = CLIENT_ID,
    version: Int = 1,
) = initial("server in", frames, 0, keyId, to, SERVER_ID, version)

private fun initial(
    side: String,
    frames: ByteArray,
    number: Int,
    keyId: ByteArray,
    to: ByteArray,
    from: ByteArray,
    version: Int,
): ByteArray {
    fun hmac(key: ByteArray, data: ByteArray) =
        Mac.getInstance("HmacSHA256").apply { init(SecretKeySpec(key, "HmacSHA256")) }.doFinal(data)

    fun expand(secret: ByteArray, label: String, size: Int) =
        hmac(secret, words(size) + octets(6 + label.length) + "tls13 $label".toByteArray() + octets(0, 1)).copyOf(size)

    val salt = when (version) {
        1 -> "38762cf7f55934b34d179ae6a4c80cadccbb7f0a"
        else -> "0dede3def700a6db819381be6e269dcbf9bd2ed9"
    }
    val label = if (version == 1) "quic" else "quicv2"
    val secret = expand(hmac(salt.decodeHex().toByteArray(), keyId), side, 32)
    val header = longHeader(0, to, from, version) + octets(0) + varint(2 + frames.size + 16) + words(number)
    val nonce = expand(secret, "$label iv", 12).also { it[11] = (it[11].toInt() xor number).toByte() }
    val sealed = Cipher.getInstance("AES/GCM/NoPadding").run {
        init(Cipher.ENCRYPT_MODE, SecretKeySpec(expand(secret, "$label key", 16), "AES"), GCMParameterSpec(128, nonce))
        updateAAD(header)
        doFinal(frames)
    }
    val mask = Cipher.getInstance("AES/ECB/NoPadding")
        .apply { init(Cipher.ENCRYPT_MODE, SecretKeySpec(expand(secret, "$label hp", 16), "AES")) }
        .doFinal(sealed, 2, 16)
    header[0] = (header[0].toInt() xor (mask[0].toInt() and 0x0f)).toByte()
    for (i in 1..2) header[header.size - 3 + i] = (header[header.size - 3 + i].toInt() xor mask[i].toInt()).toByte()
    return header + sealed
}
