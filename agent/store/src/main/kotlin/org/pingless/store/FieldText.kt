package org.pingless.store

import org.pingless.schema.TlsVersion
import java.time.Instant
import java.time.format.DateTimeFormatterBuilder

/** A value of one of the schema's enumerations as JSON lines, CSV and screens spell it; null if it is unspecified. */
fun Enum<*>.wordAfter(prefix: String): String? = name.removePrefix(prefix).lowercase().takeIf { it != "unspecified" }

val TlsVersion.word: String? get() = wordAfter("TLS_VERSION_")?.replace('_', '.')

private val RFC_3339 = DateTimeFormatterBuilder().appendInstant(3).toFormatter()

/** In UTC, and always with milliseconds. */
fun rfc3339(timeMs: Long): String = RFC_3339.format(Instant.ofEpochMilli(timeMs))
