package org.pingless.linux.cli

import com.squareup.moshi.JsonWriter
import okio.Buffer

/** One line of JSON. It is often read in a terminal, and `\u` escapes mean the same to a parser. */
internal fun json(withNulls: Boolean = true, write: JsonWriter.() -> Unit): String {
    val buffer = Buffer()
    JsonWriter.of(buffer).apply { serializeNulls = withNulls }.use(write)
    return buffer.readUtf8().inert()
}
