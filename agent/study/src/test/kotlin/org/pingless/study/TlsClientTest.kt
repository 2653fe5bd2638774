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
    private fun charges(protocol: String, client: TlsClient, reason: StudyReason = StudyReason.NO_ANSWER): List<Long> {
        val listener = serverContext.serverSocketFactory.createServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))
        (listener as SSLServerSocket).enabledProtocols = arrayOf(protocol)
        val url = "https://127.0.0.1:${listener.localPort}".toHttpUrl()
        return listener.use {
            List(3) {
                thread { runCatching { listener.accept().use { socket -> socket.getInputStream().read() } } }
                StudyServer(url, client, Route()) {}.use { server ->
                    assertRefused(reason) { server.call({ GetStudy() }, GetStudyRequest()).name }
                    server.spentBytes
                }
            }
        }
    }

    @Test fun `uploads and the naming of networks resume a session, and no other call does`() {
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
        val saved = fresh.last() - charge { identifyNetwork("work") }
        assertTrue(saved >= certificate.certificate.encoded.size, "$saved")
        assertEquals(fresh.take(2), listOf(charge { published() }, charge { fetchTerms(link) }))
        device.measure(1)
        val resumed = charge { upload() }
        TlsClient.keptFor("another membership", roots)
        device.measure(2)
        assertTrue(charge { upload() } - resumed > saved / 2)
        server.stop()
    }

    @Test fun `the tickets of the older TLS, which anyone on the path can read, are never used`() {
        assertEquals(1, charges("TLSv1.2", TlsClient(roots)).distinct().size)
    }

    @Test fun `a certificate from another authority is refused`() {
        charges("TLSv1.3", TlsClient(HeldCertificate.Builder().build().certificatePem()), StudyReason.TLS_FAILED)
        charges("TLSv1.3", TlsClient(null), StudyReason.TLS_FAILED)
    }

    @Test fun `no ticket passes from one membership to the next`() {
        val first = TlsClient.keptFor("first", roots)
        assertSame(first, TlsClient.keptFor("first", roots))
        assertNotSame(first, TlsClient.keptFor("second", roots))
    }
}
