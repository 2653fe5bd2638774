package org.pingless.inspect.proxy

import org.pingless.inspect.findings.FlowFindings
import org.pingless.inspect.findings.Unread
import org.pingless.measure.quic.isQuicHandshake
import org.pingless.measure.recentlyUsed
import org.pingless.relay.api.FlowPath

internal const val DNS_PORT = 53

/** Searches the apps' datagrams, and refuses a chosen app's QUIC so that it falls back to TCP. One thread uses it. */
internal class Datagrams(private val describe: (FlowPath) -> FlowFindings, private val opensTls: (String?) -> Boolean) {
    private class Flow(val findings: FlowFindings, val isQuic: Boolean)

    private val flows = recentlyUsed<FlowPath, Flow>(MAX_FLOWS)

    fun admits(path: FlowPath, datagram: ByteArray): Boolean {
        val isQuery = path.destination.port == DNS_PORT
        val startsQuic = !isQuery && datagram.size >= MIN_INITIAL_BYTES && isQuicHandshake(datagram)
        val flow = flows[path]?.takeIf { it.isQuic || !startsQuic } ?: Flow(describe(path), startsQuic).also {
            flows[path] = it
            if (!isQuery) it.findings.unread(reasonFor(it))
        }
        if (flow.isQuic) return !opensTls(flow.findings.app)
        flow.findings.search().whole(datagram)
        return true
    }

    private fun reasonFor(flow: Flow) = when {
        !flow.isQuic -> Unread.UNKNOWN_PROTOCOL
        opensTls(flow.findings.app) -> Unread.QUIC_REFUSED
        else -> Unread.NOT_CHOSEN
    }

    private companion object {
        const val MAX_FLOWS = 4096

        /** RFC 9000, section 14.1. */
        const val MIN_INITIAL_BYTES = 1200
    }
}
