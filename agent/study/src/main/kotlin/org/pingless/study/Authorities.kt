package org.pingless.study

import org.pingless.store.AgentException
import java.security.KeyStore
import java.security.cert.CertificateException
import java.security.cert.CertificateFactory
import javax.net.ssl.TrustManagerFactory
import javax.net.ssl.X509ExtendedTrustManager

private val CERTIFICATE = Regex("-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")

/** The certificates of a PEM file, without its comments and keys. */
internal fun certificatesIn(pem: String): String = CERTIFICATE.findAll(pem).joinToString("") { it.value + "\n" }
    .ifEmpty { throw AgentException(StudyReason.BAD_CERTIFICATE_FILE, "it has no BEGIN CERTIFICATE block") }

/** The platform's own verifier. Given [pem], it has the certificates there as its only roots. */
internal fun trustManager(pem: String?): X509ExtendedTrustManager =
    TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm())
        .apply { init(pem?.let(::keyStoreOf)) }.trustManagers.filterIsInstance<X509ExtendedTrustManager>().first()

private fun keyStoreOf(pem: String): KeyStore {
    val certificates = try {
        CertificateFactory.getInstance("X.509").generateCertificates(pem.byteInputStream())
    } catch (failure: CertificateException) {
        throw AgentException(StudyReason.BAD_CERTIFICATE_FILE, failure.message, failure)
    }
    val roots = KeyStore.getInstance(KeyStore.getDefaultType()).apply { load(null, null) }
    certificates.forEachIndexed { index, certificate -> roots.setCertificateEntry("root$index", certificate) }
    return roots
}
