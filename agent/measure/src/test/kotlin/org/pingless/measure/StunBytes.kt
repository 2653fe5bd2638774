package org.pingless.measure

// STUN messages from RFC 8489, 8445 and 8656. The system tests show that real programs agree.

internal const val BINDING = 0x0001
internal const val ALLOCATE = 0x0003
internal const val SUCCESS = 0x0100
internal const val ERROR = 0x0110

internal fun attribute(type: Int, value: ByteArray) = words(type) + framed(value) + ByteArray(-value.size and 3)

internal fun errorCode(code: Int) = attribute(0x0009, octets(0, 0, code / 100, code % 100))

internal fun stun(type: Int, transaction: Int = 1, attributes: ByteArray = ByteArray(0)) =
    words(type, attributes.size, 0x2112, 0xa442) + words(transaction).copyOf(12) + attributes
