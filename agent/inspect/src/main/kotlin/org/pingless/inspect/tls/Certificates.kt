package org.pingless.inspect.tls

import okio.ByteString.Companion.toByteString
import java.security.KeyStore
import java.security.cert.Certificate

fun Certificate.toPem(): String = encoded.toByteString().base64().chunked(64)
    .joinToString("\n", "-----BEGIN CERTIFICATE-----\n", "\n-----END CERTIFICATE-----\n")

fun keyStoreOf(roots: Collection<Certificate>, type: String = KeyStore.getDefaultType()): KeyStore =
    KeyStore.getInstance(type).apply {
        load(null, null)
        roots.forEachIndexed { index, root -> setCertificateEntry("root$index", root) }
    }
