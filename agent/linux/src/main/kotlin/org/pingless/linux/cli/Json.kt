package org.pingless.linux.cli

import com.squareup.moshi.JsonWriter
import okio.Buffer

/** Writes one line of JSON. Control characters become `\u` escapes, since it is often read in a terminal. */
internal fun json(withNulls: Boolean = true, write: JsonWriter.() -> Unit): String {
    val buffer = Buffer()
    JsonWriter.of(buffer).apply { serializeNulls = withNulls }.use(write)
    return buffer.readUtf8().inert()
}
