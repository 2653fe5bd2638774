package org.pingless.study

import okio.ByteString
import okio.ByteString.Companion.encodeUtf8
import java.security.SecureRandom

/** 100 random bits that delete a device's data once its key is gone. The server holds only their hash. */
internal object WithdrawalCode {
    private const val CROCKFORD_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"

    fun draw(): String {
        val random = SecureRandom()
        return List(20) { CROCKFORD_ALPHABET[random.nextInt(32)] }.chunked(5).joinToString("-") { it.joinToString("") }
    }

    fun hash(code: String): ByteString = code.replace("-", "").encodeUtf8().sha256()
}
