package org.pingless.measure.dot

/**
 * One TLS record of DNS over TLS. Only its direction, its [size] without TLS's overhead and its time can be seen.
 * [context] is whatever the caller wants back with it.
 */
internal class DnsRecord<T>(val isQuery: Boolean, val size: Int, val nanos: Long, val context: T) {
    /**
     * How many messages the record holds, if they were padded as RFC 8467 recommends. Each is then a whole number of
     * blocks after two bytes of length, so the bytes beyond whole blocks count the messages.
     */
    val paddedMessages: Int? = (if (isQuery) QUERY_BLOCK else ANSWER_BLOCK).let { block ->
        (size % block / 2).takeIf { size % 2 == 0 && it in 1..size / block }
    }

    /** The least number of messages that it holds. */
    val messages get() = paddedMessages ?: 1

    companion object {
        /** A header and the shortest question. Alerts, key updates and a length that is sent apart are all smaller. */
        const val MIN_SIZE = 17
        private const val QUERY_BLOCK = 128
        private const val ANSWER_BLOCK = 468
    }
}
