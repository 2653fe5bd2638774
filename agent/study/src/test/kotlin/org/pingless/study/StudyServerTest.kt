package org.pingless.study

import okhttp3.HttpUrl.Companion.toHttpUrl
import okio.ByteString.Companion.toByteString
import org.pingless.schema.Signed
import org.pingless.schema.UploadRequest
import org.pingless.store.AgentException
import java.net.InetAddress
import java.net.ServerSocket
import kotlin.concurrent.thread
import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertFailsWith
import kotlin.test.assertTrue

class StudyServerTest {
    @Test fun `a message that is cut off is counted`() = ServerSocket(0, 1, InetAddress.getByName("127.0.0.1")).use {
        thread { it.accept().use { socket -> socket.getInputStream().readNBytes(50_000) } }
        // More than HTTP/2's first window, which this server never widens.
        val request = UploadRequest(Signed(payload = Random(1).nextBytes(100_000).toByteString()))
        var counted = 0L
        val url = "http://127.0.0.1:${it.localPort}".toHttpUrl()
        StudyServer(url, null, Route()) { bytes -> counted += bytes }.use { server ->
            assertFailsWith<AgentException> { server.call({ Upload() }, request) }
        }
        assertTrue(counted > 50_000, "$counted")
    }
}
