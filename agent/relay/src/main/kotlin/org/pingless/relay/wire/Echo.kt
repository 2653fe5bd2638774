package org.pingless.relay.wire

/** The header size and the message types of ICMP's ping. */
internal object Echo {
    const val HEADER = 8

    fun request(ipv6: Boolean) = if (ipv6) 128 else 8

    fun reply(ipv6: Boolean) = if (ipv6) 129 else 0
}
