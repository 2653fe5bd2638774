package org.pingless.measure.quic

import okio.Buffer
import okio.ByteString
import org.pingless.measure.tls.Cursor
import org.pingless.measure.tls.Malformed
import javax.crypto.AEADBadTagException
import javax.crypto.Cipher
import javax.crypto.spec.GCMParameterSpec
import javax.crypto.spec.SecretKeySpec

/**
 * One side's keys for Initial packets, which anyone can derive from the client's first connection id
 * (RFC 9001, section 5). No other packet can be opened.
 */
internal class InitialKeys(version: QuicVersion, connectionId: ByteString, ofClient: Boolean) {
    private val secret = expand(connectionId.hmacSha256(version.salt), if (ofClient) "client in" else "server in", 32)
    private val key = SecretKeySpec(expand(secret, "${version.label} key", 16).toByteArray(), "AES")
    private val iv = expand(secret, "${version.label} iv", 12)
    private val headerKey = SecretKeySpec(expand(secret, "${version.label} hp", 16).toByteArray(), "AES")

    /** Decrypts and parses an Initial packet. Null if it is not authentic under these keys, or is malformed. */
    fun open(packet: QuicPacket): Initial? {
        val bytes = packet.bytes.copyOf()
        val sample = packet.numberOffset + 4
        if (sample + SAMPLE_SIZE > bytes.size) return null
        val mask = Cipher.getInstance("AES/ECB/NoPadding").apply { init(Cipher.ENCRYPT_MODE, headerKey) }
            .doFinal(bytes, sample, SAMPLE_SIZE)
        bytes.xor(0, mask[0].toInt() and 0x0f)
        val numberSize = (bytes[0].toInt() and 3) + 1
        val nonce = iv.toByteArray()
        // Initial packets are so few that the number on the wire is the whole number.
        for (i in 0 until numberSize) {
            bytes.xor(packet.numberOffset + i, mask[1 + i].toInt())
            nonce.xor(nonce.size - numberSize + i, bytes[packet.numberOffset + i].toInt())
        }
        val headerSize = packet.numberOffset + numberSize
        val cipher = Cipher.getInstance("AES/GCM/NoPadding")
        cipher.init(Cipher.DECRYPT_MODE, key, GCMParameterSpec(128, nonce))
        cipher.updateAAD(bytes, 0, headerSize)
        return try {
            val number = Cursor(bytes, packet.numberOffset).number(numberSize).toUInt().toLong()
            Initial(number, Cursor(cipher.doFinal(bytes, headerSize, bytes.size - headerSize)))
        } catch (_: AEADBadTagException) {
            null
        } catch (_: Malformed) {
            null
        }
    }

    /** HKDF-Expand-Label for at most one block (RFC 8446, section 7.1). Android has HMAC, but no HKDF. */
    private fun expand(secret: ByteString, label: String, size: Int): ByteString {
        val info = Buffer().writeShort(size).writeByte(6 + label.length).writeUtf8("tls13 $label").writeByte(0)
        return info.writeByte(1).hmacSha256(secret).substring(0, size)
    }

    private fun ByteArray.xor(index: Int, value: Int) = set(index, (get(index).toInt() xor value).toByte())

    private companion object {
        const val SAMPLE_SIZE = 16
    }
}
