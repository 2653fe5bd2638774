package org.pingless.linux.cli

import com.squareup.moshi.JsonWriter
import okio.Buffer

/** Writes one line of JSON. Control characters become `\u` escapes, since it is often read in a terminal. */
internal fun json(withNulls: Boolean = true, write: JsonWriter.() -> Unit): String {
    val buffer = Buffer()
    JsonWriter.of(buffer).apply { serializeNulls = withNulls }.use(write)
    return buffer.readUtf8().inert()
}

/** Writes an array with one object for each of [rows]. */
internal fun <T> JsonWriter.objects(rows: List<T>, writeFields: JsonWriter.(T) -> Unit) {
    beginArray()
    for (row in rows) {
        beginObject()
        writeFields(row)
        endObject()
    }
    endArray()
}

internal fun <T> jsonArray(rows: List<T>, writeFields: JsonWriter.(T) -> Unit) = json { objects(rows, writeFields) }
