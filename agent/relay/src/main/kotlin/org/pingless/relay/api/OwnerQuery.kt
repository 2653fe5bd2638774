package org.pingless.relay.api

/**
 * Asks whose socket has just sent a packet. The system can say so only while the socket is open, and an app may close
 * it as soon as it has the server's answer. So the relay keeps that answer back until this query has its own.
 */
interface OwnerQuery {
    val isTcp: Boolean
    val path: FlowPath

    /**
     * Gives the answer. Call it once, on any thread. [owner] is any number that tells apps apart, or null if it is
     * unknown.
     */
    fun answer(owner: Int?)
}
