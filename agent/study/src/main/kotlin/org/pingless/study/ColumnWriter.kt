package org.pingless.study

import com.squareup.wire.WireEnum
import okio.ByteString
import okio.ByteString.Companion.toByteString
import org.pingless.measure.Measurement
import org.pingless.measure.bits
import org.pingless.schema.App
import org.pingless.schema.Flag
import java.net.InetAddress

/** One of a batch's tables. It holds each value once, and columns refer to it by its position, counted from 1. */
internal class BatchTable<T : Any> {
    private val positions = LinkedHashMap<T, Int>()
    val values: List<T> get() = positions.keys.toList()

    fun refer(value: T?): Int = if (value == null) 0 else positions.getOrPut(value) { positions.size + 1 }
}

/** Encodes a field of all [records] as a column, and fills the tables. The generated `columns` names the fields. */
internal class ColumnWriter(private val records: List<Measurement>) {
    val strings = BatchTable<String>()
    val addresses = BatchTable<ByteString>()
    val apps = BatchTable<App>()

    /** A column of zeros is left out. */
    fun number(field: Measurement.() -> Int?): List<Int> =
        records.map { it.field() ?: 0 }.takeIf { column -> column.any { it != 0 } }.orEmpty()

    fun <T : WireEnum> choice(field: Measurement.() -> T): List<T> =
        records.map(field).takeIf { column -> column.any { it.value != 0 } }.orEmpty()

    /** In whole seconds after the record before. */
    fun time(field: Measurement.() -> Long): List<Long> =
        (listOf(0L) + records.map { it.field() / 1000 }).zipWithNext { before, now -> now - before }

    /** Zero means unknown, so a known duration is at least 1. */
    fun duration(field: Measurement.() -> Long?) = number { field()?.coerceIn(1, Int.MAX_VALUE.toLong())?.toInt() }

    fun flags(field: Measurement.() -> Set<Flag>) = number { field().bits }

    fun text(field: Measurement.() -> String?) = number { strings.refer(field()) }

    fun app(field: Measurement.() -> App?) = number { apps.refer(field()) }

    fun address(field: Measurement.() -> InetAddress) =
        number { addresses.refer(field().takeUnless { it.isAnyLocalAddress }?.address?.toByteString()) }
}
