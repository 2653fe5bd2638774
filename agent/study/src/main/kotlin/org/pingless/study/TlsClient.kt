package org.pingless.study

import java.net.Socket
import java.security.cert.X509Certificate
import java.util.concurrent.atomic.AtomicLong
import javax.net.ssl.SSLContext
import javax.net.ssl.SSLEngine
import javax.net.ssl.SSLSocketFactory
import javax.net.ssl.X509ExtendedTrustManager

/**
 * Makes TLS connections, each of which resumes the one before if the server allows it. That saves the certificates,
 * which are half of what a connection costs. It also tells the server that both came from one device.
 *
 * @param roots are the only authorities to trust, in PEM. Null leaves it to the platform.
 */
internal class TlsClient(roots: String?) {
    val trust = trustManager(roots)
    private val certificateBytes = AtomicLong()

    @Volatile var sockets = newSockets()
        private set

    /** The size of the certificates that have arrived since this was last called. A resumed handshake brings none. */
    fun takeCertificateBytes() = certificateBytes.getAndSet(0)

    /** Makes the next connection start afresh. */
    fun forgetSessions() {
        sockets = newSockets()
    }

    private fun newSockets(): SSLSocketFactory =
        SSLContext.getInstance("TLS").apply { init(null, arrayOf(CountingTrust()), null) }.socketFactory

    /** Leaves every decision to [trust]. No platform says in another way whether a handshake was resumed. */
    private inner class CountingTrust : X509ExtendedTrustManager() {
        override fun checkServerTrusted(chain: Array<X509Certificate>, type: String) =
            trust.checkServerTrusted(counted(chain), type)

        override fun checkServerTrusted(chain: Array<X509Certificate>, type: String, socket: Socket?) =
            trust.checkServerTrusted(counted(chain), type, socket)

        override fun checkServerTrusted(chain: Array<X509Certificate>, type: String, engine: SSLEngine?) =
            trust.checkServerTrusted(counted(chain), type, engine)

        override fun checkClientTrusted(chain: Array<X509Certificate>, type: String) =
            trust.checkClientTrusted(chain, type)

        override fun checkClientTrusted(chain: Array<X509Certificate>, type: String, socket: Socket?) =
            trust.checkClientTrusted(chain, type, socket)

        override fun checkClientTrusted(chain: Array<X509Certificate>, type: String, engine: SSLEngine?) =
            trust.checkClientTrusted(chain, type, engine)

        override fun getAcceptedIssuers(): Array<X509Certificate> = trust.acceptedIssuers

        private fun counted(chain: Array<X509Certificate>) =
            chain.also { certificateBytes.addAndGet(chain.sumOf { it.encoded.size }.toLong()) }
    }

    companion object {
        private var kept: Pair<Pair<String, String?>, TlsClient>? = null

        /** The client that this process keeps for the membership whose key is [keyAlias]. A later one has its own. */
        @Synchronized
        fun keptFor(keyAlias: String, roots: String?): TlsClient {
            val owner = keyAlias to roots
            return kept?.takeIf { it.first == owner }?.second ?: TlsClient(roots).also { kept = owner to it }
        }
    }
}
