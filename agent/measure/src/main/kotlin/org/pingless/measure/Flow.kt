package org.pingless.measure

import org.pingless.relay.api.Speed
import org.pingless.schema.App
import org.pingless.schema.TlsVersion
import java.net.InetAddress

enum class FlowProtocol { TCP, UDP, QUIC }

/**
 * What a TCP connection, or a UDP port and one peer, has carried so far. It never leaves the device. Plain DNS is no
 * flow, since each query has a record.
 */
data class Flow(
    /** With [timeMs], it tells this flow from any other. */
    val id: Long,
    val timeMs: Long,
    /** When it last carried a byte. */
    val lastMs: Long,
    val protocol: FlowProtocol,
    val app: App?,
    val domain: String?,
    /** All zeros for the peers that a UDP port has beyond a limit, together. */
    val address: InetAddress,
    val port: Int,
    val isOnLink: Boolean = false,
    val bytesUp: Long = 0,
    val bytesDown: Long = 0,
    val upload: Speed? = null,
    val download: Speed? = null,
    /** The round trip of its handshake. */
    val rttUs: Long? = null,
    val tlsVersion: TlsVersion = TlsVersion.TLS_VERSION_UNSPECIFIED,
    val isOver: Boolean = false,
)

/** The bytes that a [flow] has carried since it was last reported. */
data class FlowProgress(val flow: Flow, val bytesUp: Long, val bytesDown: Long) {
    val isFirst get() = bytesUp == flow.bytesUp && bytesDown == flow.bytesDown
}
