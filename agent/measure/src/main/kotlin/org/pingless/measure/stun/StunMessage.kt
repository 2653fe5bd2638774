package org.pingless.measure.stun

import okio.ByteString
import okio.ByteString.Companion.toByteString
import java.nio.ByteBuffer

/**
 * What timing needs of a STUN message (RFC 8489) between a client and a server. The addresses in it are never read.
 *
 * Calls also use STUN between peers, to check their connectivity (RFC 8445). Those checks carry credentials and
 * priorities, and so a Binding request counts only if it has nothing of the kind.
 */
internal class StunMessage private constructor(
    val transaction: ByteString,
    val isRequest: Boolean,
    /** Whether it is about an allocation, which only a TURN server gives (RFC 8656). */
    val isTurn: Boolean,
    val isRefusal: Boolean,
) {
    companion object {
        private const val HEADER_SIZE = 20
        private const val COOKIE = 0x2112a442
        private const val CLASS_BITS = 0x0110
        private const val REQUEST = 0x0000
        private const val INDICATION = 0x0010
        private const val ERROR = 0x0110
        private const val BINDING = 0x001
        private const val ALLOCATE = 0x003

        private const val ERROR_CODE = 0x0009
        private const val SOFTWARE = 0x8022
        private const val FINGERPRINT = 0x8028
        private const val ORIGIN = 0x802f

        /** Try Alternate, Unauthenticated and Stale Nonce are steps of a successful exchange. */
        private val INVITATIONS = setOf(300, 401, 438)

        /**
         * Whether these bytes are a request that may be for a server, or an answer to one. It allocates nothing, so
         * that the relay's thread can leave a call's media and connectivity checks uncopied.
         */
        fun isWanted(memory: ByteBuffer, offset: Int, length: Int): Boolean {
            if (length < HEADER_SIZE || !memory.hasCookie(offset)) return false
            val type = memory.u16(offset)
            val method = type and CLASS_BITS.inv()
            if (method != BINDING && method != ALLOCATE) return false
            if (type and CLASS_BITS == INDICATION || HEADER_SIZE + memory.u16(offset + 2) != length) return false
            return type != BINDING || memory.findAttribute(offset, length) { !isAnonymous(it) } < 0
        }

        /** Null for anything that is not [isWanted]. */
        fun parse(bytes: ByteArray): StunMessage? {
            val memory = ByteBuffer.wrap(bytes)
            if (!isWanted(memory, 0, bytes.size)) return null
            val type = memory.u16(0)
            return StunMessage(
                transaction = bytes.toByteString(8, 12),
                isRequest = type and CLASS_BITS == REQUEST,
                isTurn = type and CLASS_BITS.inv() == ALLOCATE,
                isRefusal = type and CLASS_BITS == ERROR && errorCode(bytes) !in INVITATIONS,
            )
        }

        /** Whether a TCP stream begins with a connectivity check, which follows two bytes of length (RFC 6544). */
        fun beginsCheckOverTcp(bytes: ByteArray) =
            bytes.size >= 2 + HEADER_SIZE && ByteBuffer.wrap(bytes).run { u16(2) == BINDING && hasCookie(2) }

        private fun isAnonymous(attribute: Int) =
            attribute == SOFTWARE || attribute == FINGERPRINT || attribute == ORIGIN

        private fun errorCode(bytes: ByteArray): Int? {
            val at = ByteBuffer.wrap(bytes).findAttribute(0, bytes.size) { it == ERROR_CODE }
            return if (at < 0 || at + 8 > bytes.size) null else (bytes[at + 6].toInt() and 7) * 100 + bytes[at + 7]
        }

        /** Where the first attribute of a wanted type begins in the message at [offset], or -1. */
        private inline fun ByteBuffer.findAttribute(offset: Int, length: Int, isWanted: (type: Int) -> Boolean): Int {
            var at = offset + HEADER_SIZE
            while (at + 4 <= offset + length) {
                if (isWanted(u16(at))) return at
                at += 4 + (u16(at + 2) + 3) / 4 * 4
            }
            return -1
        }

        private fun ByteBuffer.hasCookie(message: Int) =
            u16(message + 4) == COOKIE ushr 16 && u16(message + 6) == COOKIE and 0xffff

        /** The relay's memory is in the machine's byte order, so this reads by bytes. */
        private fun ByteBuffer.u16(at: Int) = (get(at).toInt() and 0xff shl 8) or (get(at + 1).toInt() and 0xff)
    }
}
