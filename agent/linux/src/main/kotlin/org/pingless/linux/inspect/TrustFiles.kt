package org.pingless.linux.inspect

import org.pingless.inspect.tls.Authority
import org.pingless.inspect.tls.keyStoreOf
import org.pingless.inspect.tls.toPem
import org.pingless.linux.run.Invocation
import org.pingless.linux.run.ReplacementFolder
import org.pingless.linux.run.RunFailure
import org.pingless.linux.state.systemRootsFile
import java.io.File
import java.io.IOException
import java.security.cert.Certificate
import java.security.cert.CertificateException
import java.security.cert.CertificateFactory

/** Each names a file of all the authorities that some programs trust. */
private val BUNDLE_VARIABLES = listOf(
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "DENO_CERT",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "NODE_EXTRA_CA_CERTS",
)

/** The authorities that real servers are verified against. */
internal fun realRoots(): Collection<Certificate> {
    val path = systemRootsFile() ?: throw RunFailure("this host has no bundle of authorities; set SSL_CERT_FILE")
    return try {
        File(path).inputStream().buffered().use(CertificateFactory.getInstance("X.509")::generateCertificates)
    } catch (failure: IOException) {
        throw RunFailure("cannot read the authorities in ${failure.message}")
    } catch (_: CertificateException) {
        emptyList()
    }.ifEmpty { throw RunFailure("$path is not a file of certificates") }
}

/**
 * Files that make one command trust a run's authority, beside what it trusted before. They hold no key, last as long
 * as the run, and reach the command through [variables] alone.
 */
internal class TrustFiles(private val authority: Authority, private val roots: Collection<Certificate>) :
    AutoCloseable {
    private val folder = ReplacementFolder().path.toFile()

    val variables: Map<String, String> = try {
        val own = authority.certificate.toPem()
        val usual = write("bundle.pem", roots.joinToString("") { it.toPem() } + own)
        BUNDLE_VARIABLES.associateWith { name ->
            val before = Invocation.variable(name)?.let(::File)?.takeIf { it.isFile && it.canRead() }
            if (before == null) usual else write("$name.pem", before.readText() + "\n" + own)
        } + mapOf(
            "JAVA_TOOL_OPTIONS" to
                listOfNotNull(javaOption(), Invocation.variable("JAVA_TOOL_OPTIONS")).joinToString(" "),
            "PINGLESS_AUTHORITY" to write("authority.pem", own),
            "PINGLESS_SPKI" to authority.serverKeyPin,
        )
    } catch (failure: IOException) {
        close()
        throw failure
    }

    override fun close() {
        folder.deleteRecursively()
    }

    private fun write(name: String, text: String) = folder.resolve(name).apply { writeText(text) }.path

    /** Java reads a JKS store's certificates without its password. */
    private fun javaOption(): String {
        val file = folder.resolve("bundle.jks")
        file.outputStream().buffered().use { keyStoreOf(roots + authority.certificate, "JKS").store(it, CharArray(0)) }
        return "\"-Djavax.net.ssl.trustStore=$file\""
    }
}
