package org.pingless.relay.stream

import org.pingless.relay.wire.SequenceNumber

/**
 * Remembers how recent connections ended, for an app that repeats its SYN or last bytes as the answer was lost.
 * It does the work of TIME-WAIT in fixed memory and without timers: a newer entry may push out any older one.
 */
internal class RecentEnds {
    private val fingerprints = LongArray(SIZE)
    private val errnos = ByteArray(SIZE)

    /**
     * Notes how a connection ended. [end] is the sequence number after the app's SYN, or with an [errno] of 0, after
     * the relay's FIN.
     */
    fun remember(key: FlowKey, end: SequenceNumber, errno: Int) {
        val fingerprint = fingerprint(key, end)
        fingerprints[slot(fingerprint)] = fingerprint
        errnos[slot(fingerprint)] = errno.toByte()
    }

    /** Looks a connection up. Returns the errno given to [remember], or -1 if it is not known. */
    fun find(key: FlowKey, end: SequenceNumber): Int {
        val fingerprint = fingerprint(key, end)
        return if (fingerprints[slot(fingerprint)] == fingerprint) errnos[slot(fingerprint)].toInt() and 0xff else -1
    }

    private fun fingerprint(key: FlowKey, end: SequenceNumber) =
        (key.hashCode().toLong() shl 32) or (end.bits.toLong() and 0xffffffffL)

    private fun slot(fingerprint: Long) = ((fingerprint * GOLDEN_RATIO) ushr (64 - BITS)).toInt()

    private companion object {
        const val BITS = 12
        const val SIZE = 1 shl BITS
        const val GOLDEN_RATIO = -0x61c8864680b583ebL
    }
}
