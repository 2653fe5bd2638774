package org.pingless.linux.cli

import org.pingless.measure.Flow
import org.pingless.measure.Measurement
import org.pingless.schema.Session
import org.pingless.store.fieldsOf
import org.pingless.store.fieldsOfFlow

/** This record as a line of JSON, without its newline. What is unknown is left out, and each set flag is a field. */
internal fun Measurement.toJsonLine(session: Session? = null): String = jsonLine(fieldsOf(this, session))

internal fun Flow.toJsonLine(): String = jsonLine(fieldsOfFlow(this))

private fun jsonLine(fields: Map<String, Any?>): String = json(withNulls = false) {
    beginObject()
    for ((field, value) in fields) {
        when (value) {
            is List<*> -> value.forEach { flag -> name("$flag").value(true) }
            is Number -> name(field).value(value)
            is Boolean -> name(field).value(value)
            else -> name(field).value(value?.toString())
        }
    }
    endObject()
}
