package org.pingless.relay.api

/** The relay at one moment. Counts run from its start. */
data class RelayStatus(
    /** False before the first TUN is attached, and after one has failed. */
    val hasTun: Boolean,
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
    /** Memory outside the heap that the relay has touched. */
    val residentBufferBytes: Long,
)

/** A TCP connection whose direction from the app is not finished. */
data class Upload(
    val path: FlowPath,
    /** What has gone to the server's socket so far. It makes two answers differ whenever there was progress. */
    val writtenBytes: Long,
    /** What the app believes is sent, and closing the relay now would lose. */
    val undeliveredBytes: Int,
    /** Whether the app's FIN is still to come. */
    val mayContinue: Boolean,
)
