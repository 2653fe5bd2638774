package org.pingless.inspect.tls

import org.pingless.measure.recentlyUsed
import org.pingless.measure.tls.ClientHello
import java.net.Socket
import java.security.KeyStore
import java.security.Principal
import java.security.PrivateKey
import java.security.cert.X509Certificate
import javax.net.ssl.SNIHostName
import javax.net.ssl.SSLContext
import javax.net.ssl.SSLEngine
import javax.net.ssl.TrustManagerFactory
import javax.net.ssl.X509ExtendedKeyManager

/**
 * The platform's own TLS, set up for either side of an opened connection. Servers are verified against [roots], or
 * the platform's if that is null. It belongs to one thread.
 */
internal class Engines(private val authority: Authority, roots: KeyStore?) {
    /** By server, since some providers show a key manager another object than the engine that they hand out. */
    private val askedForCertificate = recentlyUsed<Pair<String?, Int?>, Unit>(MAX_HOSTS)
    private val trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm())
        .apply { init(roots) }.trustManagers
    private val asClient = context(Keys(null))
    private val asServers = recentlyUsed<String, SSLContext>(MAX_HOSTS)

    /** Asks the server for what the app's [hello] asks for, and accepts only a certificate for [host]. */
    fun towardsServer(host: String, port: Int, hello: ClientHello): SSLEngine =
        asClient.createSSLEngine(host, port).apply {
            useClientMode = true
            sslParameters = sslParameters.apply {
                endpointIdentificationAlgorithm = "HTTPS"
                serverNames = listOfNotNull(hello.serverName?.let { SNIHostName(it.toByteArray()) })
                applicationProtocols = hello.protocols.toTypedArray()
            }
        }

    /** Whether the server has asked for a client's certificate, which only the app can have. */
    fun wasAskedForCertificate(engine: SSLEngine) = (engine.peerHost to engine.peerPort) in askedForCertificate

    /** Answers as [host], whose server has been verified and has chosen [protocol]. */
    fun towardsApp(host: String, protocol: String?): SSLEngine =
        asServers.getOrPut(host) { context(Keys(authority.issue(host))) }.createSSLEngine().apply {
            useClientMode = false
            if (!protocol.isNullOrEmpty()) {
                sslParameters =
                    sslParameters.apply { applicationProtocols = arrayOf(protocol) }
            }
        }

    private fun context(keys: Keys) = SSLContext.getInstance("TLS").apply {
        init(arrayOf(keys), trust, null)
        serverSessionContext.sessionCacheSize = SESSIONS_PER_HOST
        clientSessionContext.sessionCacheSize = MAX_HOSTS
    }

    private inner class Keys(private val certificate: X509Certificate?) : X509ExtendedKeyManager() {
        override fun chooseEngineServerAlias(type: String?, issuers: Array<Principal>?, engine: SSLEngine?) =
            ALIAS.takeIf { type == "EC" }

        override fun chooseEngineClientAlias(types: Array<String>?, issuers: Array<Principal>?, engine: SSLEngine?) =
            null.also { askedForCertificate[engine?.peerHost to engine?.peerPort] = Unit }

        override fun getCertificateChain(alias: String?) = certificate?.let { arrayOf(it, authority.certificate) }

        override fun getPrivateKey(alias: String?): PrivateKey? = certificate?.let { authority.serverKeys.private }

        override fun getServerAliases(type: String?, issuers: Array<Principal>?) = null

        override fun getClientAliases(type: String?, issuers: Array<Principal>?) = null

        override fun chooseServerAlias(type: String?, issuers: Array<Principal>?, socket: Socket?) = null

        override fun chooseClientAlias(types: Array<String>?, issuers: Array<Principal>?, socket: Socket?) = null
    }

    private companion object {
        const val ALIAS = "server"
        const val MAX_HOSTS = 256
        const val SESSIONS_PER_HOST = 16
    }
}
