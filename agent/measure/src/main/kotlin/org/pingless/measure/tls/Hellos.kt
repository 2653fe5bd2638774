package org.pingless.measure.tls

import okio.ByteString.Companion.encodeUtf8
import okio.ByteString.Companion.toByteString
import org.pingless.schema.TlsVersion

private const val SERVER_NAME = 0
private const val ALPN = 16
private const val PRE_SHARED_KEY = 41
private const val EARLY_DATA = 42
private const val SUPPORTED_VERSIONS = 43
private const val ENCRYPTED_CLIENT_HELLO = 0xfe0d
private const val RANDOM_SIZE = 32
private const val TAG_SIZE = 16
private const val GCM_NONCE_SIZE = 8

/**
 * The standard's number, those of drafts 23, 26 and 28, and Meta's own for the first two. Meta's library Fizz lists
 * them in fizz/record/Types.h. Their handshakes look alike from outside.
 */
private val NUMBERS_OF_1_3 = setOf(0x0304, 0x7f17, 0x7f1a, 0x7f1c, 0xfb17, 0xfb1a)

private val CHACHA_SUITES = 0xcca8..0xccae
private val PROTOCOL_NAME = Regex("[!-~]{1,32}")
private val RETRY_RANDOM = "HelloRetryRequest".encodeUtf8().sha256()

/** What a ClientHello shows. Only a readable name is kept; anything unknown, such as GREASE, is passed over. */
class ClientHello internal constructor(body: Cursor) {
    val serverName: String?
    val protocols: List<String>
    val offersEarlyData: Boolean

    /** If so, [serverName] may be a decoy. */
    val hasEncryptedHello: Boolean

    init {
        if (body.number(2) shr 8 != 3) throw Malformed()
        body.skip(RANDOM_SIZE)
        body.vector(1)
        body.vector(2)
        body.vector(1)
        val extensions = extensions(body)
        serverName = extensions[SERVER_NAME]?.vector(2)?.takeIf { it.u8() == 0 }?.vector(2)?.let(::text)
            ?.let(::hostName)
        protocols = protocols(extensions)
        offersEarlyData = EARLY_DATA in extensions
        hasEncryptedHello = ENCRYPTED_CLIENT_HELLO in extensions
    }
}

internal class ServerHello(body: Cursor) {
    val version: TlsVersion
    val isRetryRequest: Boolean
    val acceptsPreSharedKey: Boolean

    /** From TLS 1.3 on, this is encrypted. */
    val protocol: String?

    /** How many bytes encryption adds to a record, with the ciphers that are in use today. */
    val recordOverhead: Int

    init {
        val legacyVersion = body.number(2)
        isRetryRequest = body.take(RANDOM_SIZE).toByteString() == RETRY_RANDOM
        body.vector(1)
        val cipherSuite = body.number(2)
        body.skip(1)
        val extensions = extensions(body)
        version = when (extensions[SUPPORTED_VERSIONS]?.number(2) ?: legacyVersion) {
            0x0301 -> TlsVersion.TLS_VERSION_1_0
            0x0302 -> TlsVersion.TLS_VERSION_1_1
            0x0303 -> TlsVersion.TLS_VERSION_1_2
            in NUMBERS_OF_1_3 -> TlsVersion.TLS_VERSION_1_3
            else -> throw Malformed()
        }
        recordOverhead = when {
            version == TlsVersion.TLS_VERSION_1_3 -> TAG_SIZE + 1
            cipherSuite in CHACHA_SUITES -> TAG_SIZE
            else -> TAG_SIZE + GCM_NONCE_SIZE
        }
        acceptsPreSharedKey = PRE_SHARED_KEY in extensions
        protocol = protocols(extensions).singleOrNull()?.takeIf(PROTOCOL_NAME::matches)
    }
}

/** The protocol that a client must end up with, because it offered no other. */
internal val ClientHello.onlyProtocol get() = protocols.singleOrNull()?.takeIf(PROTOCOL_NAME::matches)

/** Reads a hello's extensions, by type. Before TLS 1.3, it may have none. */
private fun extensions(body: Cursor): Map<Int, Cursor> = buildMap {
    if (body.remaining == 0) return@buildMap
    val list = body.vector(2)
    while (list.remaining > 0) put(list.number(2), list.vector(2))
}

private fun protocols(extensions: Map<Int, Cursor>): List<String> = buildList {
    val list = extensions[ALPN]?.vector(2) ?: return@buildList
    while (list.remaining > 0) add(text(list.vector(1)))
}

private fun text(bytes: Cursor) = bytes.take().toString(Charsets.ISO_8859_1)
