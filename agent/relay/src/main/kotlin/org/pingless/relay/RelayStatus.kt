package org.pingless.relay

/** The relay at one moment. Counts run from its start. */
data class RelayStatus(
    val tcpFlows: Int,
    val datagramFlows: Int,
    /** Payload that went to servers. */
    val bytesUp: Long,
    /** Payload that came from servers. */
    val bytesDown: Long,
    val malformedPackets: Long,
    /** Well-formed packets that no socket can carry, such as router solicitations. */
    val unsupportedPackets: Long,
    /** Flows turned away at a limit or for want of descriptors. */
    val refusedFlows: Long,
    /** Datagrams that met a full socket buffer. */
    val droppedDatagrams: Long,
    /** TCP segments sent to apps again. */
    val retransmissions: Long,
    /** Bytes that apps believe are sent, and that closing the relay now would lose. */
    val undeliveredBytes: Long,
    /** Connections on which an app may still send. */
    val openUploads: Int,
    /** Memory outside the heap that the relay has touched. */
    val residentBufferBytes: Long,
)
