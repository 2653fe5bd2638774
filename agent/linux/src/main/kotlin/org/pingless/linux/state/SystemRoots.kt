package org.pingless.linux.state

import org.pingless.store.AgentException
import org.pingless.study.StudyReason
import java.io.File
import java.io.IOException

/** Where Debian, Fedora and openSUSE keep their bundles of certificate authorities. */
private val BUNDLES = listOf(
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
)

/** The authorities that the host's other programs trust, in PEM. Null leaves it to the Java runtime's own list. */
internal fun systemRoots(): String? {
    if (System.getProperty("javax.net.ssl.trustStore") != null) return null
    return systemRootsFile()?.let(::readCertificates)
}

internal fun systemRootsFile(): String? =
    System.getenv("SSL_CERT_FILE")?.ifEmpty { null } ?: BUNDLES.find { File(it).canRead() }

private const val MAX_BYTES = 1 shl 20

internal fun readCertificates(path: String): String {
    val bytes = try {
        File(path).inputStream().use { it.readNBytes(MAX_BYTES + 1) }
    } catch (failure: IOException) {
        throw AgentException(StudyReason.BAD_CERTIFICATE_FILE, failure.message, failure)
    }
    if (bytes.size > MAX_BYTES) throw AgentException(StudyReason.BAD_CERTIFICATE_FILE, "$path is over 1 MiB")
    return bytes.decodeToString()
}
