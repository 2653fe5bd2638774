package org.pingless.measure.tls

import org.pingless.schema.Flag
import org.pingless.schema.Resumption
import org.pingless.schema.TlsVersion

/** What the two sides' unencrypted handshake messages say, over TCP or QUIC. Its methods throw [Malformed]. */
internal class Negotiation {
    private val fromClient = HandshakeMessages()
    private val fromServer = HandshakeMessages()
    private var helloRetried = false

    /** The first ClientHello. A second, after a HelloRetryRequest, may no longer offer early data. */
    var clientHello: ClientHello? = null
        private set

    /** The final ServerHello, never a HelloRetryRequest. */
    var serverHello: ServerHello? = null
        private set

    var resumption = Resumption.RESUMPTION_UNSPECIFIED
        private set

    val version get() = serverHello?.version ?: TlsVersion.TLS_VERSION_UNSPECIFIED

    val flags: Set<Flag>
        get() = setOfNotNull(
            Flag.FLAG_HELLO_RETRY.takeIf { helloRetried },
            Flag.FLAG_EARLY_DATA_OFFERED.takeIf { clientHello?.offersEarlyData == true },
            Flag.FLAG_ENCRYPTED_HELLO.takeIf { clientHello?.hasEncryptedHello == true },
        )

    fun onClientBytes(bytes: ByteArray) {
        if (clientHello != null) return
        val message = fromClient.add(bytes).firstOrNull() ?: return
        clientHello = ClientHello(message.bodyOf(HandshakeMessages.CLIENT_HELLO))
    }

    fun onServerBytes(bytes: ByteArray) {
        for (message in fromServer.add(bytes)) {
            if (serverHello == null) {
                onServerHello(message.bodyOf(HandshakeMessages.SERVER_HELLO))
            } else if (message.type in FULL_HANDSHAKE_MESSAGES) {
                decide(resumed = false)
            }
        }
    }

    /**
     * Notes a resumption. Before TLS 1.3, a server that resumes, by ticket or by session id, changes cipher without
     * having sent a certificate or a key. An echoed session id would not do as the sign, as a ticket needs none.
     */
    fun onServerChangesCipher() = decide(resumed = true)

    private fun onServerHello(body: Cursor) {
        val hello = ServerHello(body)
        if (hello.isRetryRequest) {
            helloRetried = true
        } else {
            serverHello = hello
            if (hello.version == TlsVersion.TLS_VERSION_1_3) decide(hello.acceptsPreSharedKey)
        }
    }

    private fun decide(resumed: Boolean) {
        if (resumption != Resumption.RESUMPTION_UNSPECIFIED) return
        resumption = if (resumed) Resumption.RESUMPTION_RESUMED else Resumption.RESUMPTION_FULL
    }

    private companion object {
        /** Certificate, ServerKeyExchange, CertificateRequest and ServerHelloDone. */
        val FULL_HANDSHAKE_MESSAGES = 11..14
    }
}
