package org.pingless.inspect.tls

import okio.ByteString.Companion.toByteString
import org.bouncycastle.asn1.ASN1Integer
import org.bouncycastle.asn1.DERBitString
import org.bouncycastle.asn1.DERSequence
import org.bouncycastle.asn1.x500.X500Name
import org.bouncycastle.asn1.x509.AlgorithmIdentifier
import org.bouncycastle.asn1.x509.AuthorityKeyIdentifier
import org.bouncycastle.asn1.x509.BasicConstraints
import org.bouncycastle.asn1.x509.ExtendedKeyUsage
import org.bouncycastle.asn1.x509.Extension
import org.bouncycastle.asn1.x509.ExtensionsGenerator
import org.bouncycastle.asn1.x509.GeneralName
import org.bouncycastle.asn1.x509.GeneralNames
import org.bouncycastle.asn1.x509.KeyPurposeId
import org.bouncycastle.asn1.x509.KeyUsage
import org.bouncycastle.asn1.x509.SubjectKeyIdentifier
import org.bouncycastle.asn1.x509.SubjectPublicKeyInfo
import org.bouncycastle.asn1.x509.Time
import org.bouncycastle.asn1.x509.V3TBSCertificateGenerator
import org.bouncycastle.asn1.x9.X9ObjectIdentifiers
import org.pingless.measure.tls.hostName
import java.math.BigInteger
import java.security.KeyPair
import java.security.KeyPairGenerator
import java.security.PrivateKey
import java.security.PublicKey
import java.security.SecureRandom
import java.security.Signature
import java.security.cert.CertificateFactory
import java.security.cert.X509Certificate
import java.security.spec.ECGenParameterSpec
import java.time.Duration
import java.time.Instant
import java.util.Date

/** The certificate authority that an inspected app must trust. Its [key] is an EC key, and is only asked to sign. */
class Authority(private val key: PrivateKey, val certificate: X509Certificate) {
    /** The one key of all certificates that are issued. It lasts as long as this object. */
    internal val serverKeys by lazy(::newKeys)

    /** The SHA-256 of that key, in base64, by which a program can be told to accept it. */
    val serverKeyPin get() = serverKeys.public.encoded.toByteString().sha256().base64()

    /** A certificate for one name or address, and no other. */
    internal fun issue(host: String): X509Certificate {
        val issuer = X500Name.getInstance(certificate.subjectX500Principal.encoded)
        val name = GeneralName(if (hostName(host) == null) GeneralName.iPAddress else GeneralName.dNSName, host)
        return sign(key, issuer, X500Name("O=Opened by Pingless Inspect"), serverKeys.public, Duration.ofDays(90)) {
            addExtension(Extension.basicConstraints, true, BasicConstraints(false))
            addExtension(Extension.keyUsage, true, KeyUsage(KeyUsage.digitalSignature))
            addExtension(Extension.extendedKeyUsage, false, ExtendedKeyUsage(KeyPurposeId.id_kp_serverAuth))
            addExtension(Extension.subjectAlternativeName, false, GeneralNames(name))
            addExtension(Extension.authorityKeyIdentifier, false, AuthorityKeyIdentifier(idOf(certificate.publicKey)))
        }
    }

    companion object {
        /** Makes an authority that can vouch for servers alone. Its name ends in a mark of its key, to tell it by. */
        fun create(validity: Duration, keys: KeyPair = newKeys()): Authority {
            val name = X500Name("O=Pingless Inspect,CN=Pingless Inspect ${idOf(keys.public).toByteString(0, 4).hex()}")
            val certificate = sign(keys.private, name, name, keys.public, validity) {
                addExtension(Extension.basicConstraints, true, BasicConstraints(0))
                addExtension(Extension.keyUsage, true, KeyUsage(KeyUsage.keyCertSign))
                addExtension(Extension.extendedKeyUsage, false, ExtendedKeyUsage(KeyPurposeId.id_kp_serverAuth))
            }
            return Authority(keys.private, certificate)
        }

        fun newKeys(): KeyPair =
            KeyPairGenerator.getInstance("EC").apply { initialize(ECGenParameterSpec("secp256r1")) }.generateKeyPair()
    }
}

private fun idOf(key: PublicKey) = key.encoded.toByteString().sha1().toByteArray()

private fun sign(
    key: PrivateKey,
    issuer: X500Name,
    subject: X500Name,
    subjectKey: PublicKey,
    validity: Duration,
    extend: ExtensionsGenerator.() -> Unit,
): X509Certificate {
    val algorithm = AlgorithmIdentifier(X9ObjectIdentifiers.ecdsa_with_SHA256)
    val extensions = ExtensionsGenerator().apply(extend)
    extensions.addExtension(Extension.subjectKeyIdentifier, false, SubjectKeyIdentifier(idOf(subjectKey)))
    val content = V3TBSCertificateGenerator().apply {
        setSerialNumber(ASN1Integer(BigInteger(120, SecureRandom())))
        setSignature(algorithm)
        setIssuer(issuer)
        setSubject(subject)
        setStartDate(Time(Date.from(Instant.now() - Duration.ofDays(1))))
        setEndDate(Time(Date.from(Instant.now() + validity)))
        setSubjectPublicKeyInfo(SubjectPublicKeyInfo.getInstance(subjectKey.encoded))
        setExtensions(extensions.generate())
    }.generateTBSCertificate()
    val signature = Signature.getInstance("SHA256withECDSA").apply {
        initSign(key)
        update(content.encoded)
    }.sign()
    val encoded = DERSequence(arrayOf(content, algorithm, DERBitString(signature))).encoded
    return CertificateFactory.getInstance("X.509").generateCertificate(encoded.inputStream()) as X509Certificate
}
