package org.pingless.measure

import org.xbill.DNS.AAAARecord
import org.xbill.DNS.ARecord
import org.xbill.DNS.Flags
import org.xbill.DNS.Header
import org.xbill.DNS.Message
import org.xbill.DNS.Opcode
import org.xbill.DNS.Section
import java.net.InetAddress

/**
 * What a DNS query asks for. [domain] is in lower case without the final dot, with odd bytes escaped as in a zone file.
 * The root is ".".
 */
internal data class Question(val domain: String, val type: Int)

internal const val ROOT = "."

/** The parts of a DNS message that records need. */
internal class DnsMessage(
    val id: Int,
    val isAnswer: Boolean,
    val isTruncated: Boolean,
    val code: Int,
    /** Some error answers leave it out. */
    val question: Question?,
    val addresses: List<InetAddress>,
) {
    companion object {
        const val HEADER_SIZE = 12

        /**
         * Parses a standard query or its answer; anything else gives null. Of a damaged message only the header is
         * read.
         */
        fun parse(bytes: ByteArray): DnsMessage? {
            if (bytes.size < HEADER_SIZE) return null
            val header = Header(bytes)
            if (header.opcode != Opcode.QUERY) return null
            val message = try {
                Message(bytes)
            } catch (_: Exception) {
                // Besides IOException, dnsjava throws unchecked exceptions for some field values.
                null
            }
            return DnsMessage(
                id = header.id,
                isAnswer = header.getFlag(Flags.QR.toInt()),
                isTruncated = header.getFlag(Flags.TC.toInt()),
                code = message?.rcode ?: header.rcode,
                question = message?.question?.let { Question(it.name.toString(true).lowercase(), it.type) },
                addresses = message?.getSection(Section.ANSWER).orEmpty().mapNotNull {
                    (it as? ARecord)?.address ?: (it as? AAAARecord)?.address
                }.map { InetAddress.getByAddress(it.address) },
            )
        }
    }
}

/** The addresses in a DNS answer, each with the name that was asked for. Anything else has none. */
fun namesInAnswer(datagram: ByteArray): Map<InetAddress, String> {
    val answer = DnsMessage.parse(datagram)?.takeIf { it.isAnswer }
    val domain = answer?.question?.domain ?: return emptyMap()
    return answer.addresses.associateWith { domain }
}
