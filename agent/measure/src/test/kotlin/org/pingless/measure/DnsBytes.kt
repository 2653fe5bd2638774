package org.pingless.measure

import java.net.InetAddress
import java.nio.ByteBuffer
import kotlin.random.Random

// DNS messages from the diagrams of RFC 1035, without the library that reads them.

internal fun words(vararg values: Int): ByteArray =
    ByteBuffer.allocate(2 * values.size).apply { values.forEach { putShort(it.toShort()) } }.array()

internal fun address(literal: String): InetAddress = InetAddress.getByName(literal)

private fun name(domain: String) = domain.split('.').filter { it.isNotEmpty() }
    .flatMap { listOf(it.length.toByte()) + it.toByteArray(Charsets.ISO_8859_1).toList() }.toByteArray() + 0

internal fun query(domain: String, id: Int = 1, type: Int = 1) =
    words(id, 0x0100, 1, 0, 0, 0) + name(domain) + words(type, 1)

/** [flags] holds the error code and the TC bit. With [alias], the addresses belong to that name behind a CNAME. */
internal fun answer(
    domain: String,
    vararg addresses: InetAddress,
    id: Int = 1,
    type: Int = 1,
    flags: Int = 0,
    alias: String? = null,
): ByteArray {
    fun record(owner: ByteArray, type: Int, data: ByteArray) = owner + words(type, 1, 0, 60, data.size) + data
    val asked = words(0xc00c)
    val records = listOfNotNull(alias?.let { record(asked, 5, name(it)) }) +
        addresses.map { record(alias?.let(::name) ?: asked, if (it.address.size == 4) 1 else 28, it.address) }
    val start = words(id, 0x8180 or flags, 1, records.size, 0, 0) + name(domain) + words(type, 1)
    return records.fold(start, ByteArray::plus)
}

internal fun framed(message: ByteArray) = words(message.size) + message

internal fun Random.damagedMessage(): ByteArray {
    val data = ByteArray(20) { nextInt(4).toByte() }
    val bytes = when (nextInt(3)) {
        0 -> query("a.example")
        1 -> answer("a.example", address("192.0.2.1"), address("2001:db8::1"), alias = "cdn.example")
        else -> words(1, 0x8180, 0, 1, 0, 0) + 0 + words(nextInt(70), 1, 0, 60, 20) + data
    }
    repeat(nextInt(4)) { bytes[nextInt(bytes.size)] = nextInt().toByte() }
    return if (nextInt(4) == 0) bytes.copyOf(nextInt(bytes.size)) else bytes
}
