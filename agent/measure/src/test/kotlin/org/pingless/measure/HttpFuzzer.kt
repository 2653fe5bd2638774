package org.pingless.measure

import org.pingless.measure.http.HostReader
import kotlin.test.assertEquals
import kotlin.test.assertTrue

/** Any bytes as a request. They must read the same whole and a byte at a time, and only a Host line gives a name. */
internal object HttpFuzzer {
    @JvmStatic
    fun fuzzerTestOneInput(input: ByteArray) {
        val host = HostReader().apply { add(input) }.host
        assertEquals(host, HostReader().apply { input.forEach { add(byteArrayOf(it)) } }.host)
        val headers = input.toString(Charsets.ISO_8859_1).lowercase().split('\n').drop(1)
            .takeWhile { it.isNotEmpty() && !it.startsWith('\r') }
        assertTrue(host == null || headers.first { it.startsWith("host:") }.drop(5).trim().startsWith(host), host)
    }
}
