package org.pingless.study

import okhttp3.HttpUrl.Companion.toHttpUrl
import okhttp3.tls.HandshakeCertificates
import okhttp3.tls.HeldCertificate
import org.junit.Rule
import org.junit.rules.TemporaryFolder
import org.pingless.schema.GetStudyRequest
import org.pingless.store.assertRefused
import java.net.InetAddress
import javax.net.ssl.SSLServerSocket
import kotlin.concurrent.thread
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertNotSame
import kotlin.test.assertSame
import kotlin.test.assertTrue

class TlsClientTest {
    @get:Rule val folder = TemporaryFolder()
    private val certificate = HeldCertificate.Builder().addSubjectAlternativeName("127.0.0.1").build()
    private val roots = certificate.certificatePem()
    private val serverContext = HandshakeCertificates.Builder().heldCertificate(certificate).build().sslContext()

    /** What each of three calls is charged, by a server that hangs up after the handshake. */
    private fun charges(
        protocol: String,
        client: TlsClient,
        reason: StudyReason = StudyReason.NO_ANSWER,
        host: String = "127.0.0.1",
    ): List<Long> {
        val listener = serverContext.serverSocketFactory.createServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))
        (listener as SSLServerSocket).enabledProtocols = arrayOf(protocol)
        val url = "https://$host:${listener.localPort}".toHttpUrl()
        return listener.use {
            List(3) {
                thread { runCatching { listener.accept().use { socket -> socket.getInputStream().read() } } }
                StudyServer(url, client, Route(resolve = { listOf(listener.inetAddress) })) {}.use { server ->
                    assertRefused(reason) { server.call({ GetStudy() }, GetStudyRequest()).name }
                    server.spentBytes
                }
            }
        }
    }

    @Test fun `uploads resume a session, and no other call does`() {
        val server = TestServer(tls = serverContext.socketFactory)
        val device = StudyDevice(folder.root)
        val participant = device.participant()
        val link = server.link.trusting(roots)
        fun charge(call: Participant.() -> Unit): Long {
            val before = device.openStore().ownBytes().unmetered
            participant.call()
            return device.openStore().ownBytes().unmetered - before
        }
        participant.join(link, participant.fetchTerms(link))
        val fresh = listOf(charge { published() }, charge { fetchTerms(link) }, charge { identifyNetwork("home") })
        var ports = 0
        fun chargeUpload() = device.measure(++ports).let { charge { upload() } }
        val saved = chargeUpload() - chargeUpload()
        assertTrue(saved >= certificate.certificate.encoded.size / 2, "$saved")
        val later = listOf(charge { published() }, charge { fetchTerms(link) }, charge { identifyNetwork("work") })
        // A random commitment compresses by a few bytes more or less.
        fresh.zip(later) { first, second -> assertEquals(first.toDouble(), second.toDouble(), 8.0) }
        val resumed = chargeUpload()
        TlsClient.keptFor("another membership", roots)
        assertTrue(chargeUpload() - resumed > saved / 2)
        server.stop()
    }

    @Test fun `the tickets of the older TLS, which anyone on the path can read, are never used`() {
        assertEquals(1, charges("TLSv1.2", TlsClient(roots)).distinct().size)
    }

    @Test fun `a certificate from another authority is refused`() {
        charges("TLSv1.3", TlsClient(HeldCertificate.Builder().build().certificatePem()), StudyReason.TLS_FAILED)
        charges("TLSv1.3", TlsClient(null), StudyReason.TLS_FAILED)
    }

    @Test fun `the ticket of a server with the wrong name is not kept`() {
        val client = TlsClient(roots)
        val sockets = client.sockets
        charges("TLSv1.2", client, StudyReason.TLS_FAILED, host = "localhost")
        assertNotSame(sockets, client.sockets)
    }

    @Test fun `no ticket passes from one membership to the next`() {
        val first = TlsClient.keptFor("first", roots)
        assertSame(first, TlsClient.keptFor("first", roots))
        assertNotSame(first, TlsClient.keptFor("second", roots))
    }
}
