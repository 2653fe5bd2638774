// How the generated `fieldsOf` shows each type of value.
package org.pingless.store

import com.google.common.net.InetAddresses
import com.squareup.wire.WireEnum
import org.pingless.schema.Flag
import java.math.BigDecimal
import java.net.InetAddress
import java.time.Instant
import java.time.format.DateTimeFormatterBuilder

private val RFC_3339 = DateTimeFormatterBuilder().appendInstant(3).toFormatter()

/** In UTC, and always with milliseconds. */
fun rfc3339(timeMs: Long): String = RFC_3339.format(Instant.ofEpochMilli(timeMs))

internal fun milliseconds(timeUs: Long): BigDecimal = BigDecimal.valueOf(timeUs, 3)

/** In the short form of RFC 5952, without a zone. The all-zero address stands for one that is withheld. */
fun addressText(address: InetAddress): String? =
    if (address.isAnyLocalAddress) null else InetAddresses.toAddrString(address).substringBefore('%')

internal fun flagWords(flags: Set<Flag>): List<String>? = flags.sorted().mapNotNull { it.word }.ifEmpty { null }

/** For an enum whose values are unknown, false and true. */
internal fun truth(choice: WireEnum): Boolean? = if (choice.value == 0) null else choice.value == 2

/** As on the wire, zero is unknown. */
internal fun unsigned(number: Long): Long? = number.takeIf { it != 0L }

internal fun unsigned(number: Int): Long? = unsigned(Integer.toUnsignedLong(number))
