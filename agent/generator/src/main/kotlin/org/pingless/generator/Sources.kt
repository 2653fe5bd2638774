package org.pingless.generator

/** The Kotlin that lists a record's fields. What it calls is written by hand in the module that it goes into. */
internal class Sources(private val fields: List<Field>) {
    private val ofApp = fields.filter { it.holder == "app" }
    private val ofRecord = fields.filter { it.holder == "record" }
    private val stored = ofRecord.filterNot { it.isComputed }

    fun measurement() = """
        |/** One attempt as the device knows it, before any privacy filter. Null is unknown or not applicable. */
        |data class Measurement(
        |${lines(stored.filter { it.isRequired }) { "/** $meaning. */ val $property: ${codec.kotlin}" }}
        |    val app: App? = null,
        |${lines(stored.filterNot { it.isRequired }) { "/** $meaning. */ val $property: $optionalType = $unknown" }}
        |)
    """

    fun rowCodec() = """
        |internal fun Measurement.toRow(forStudy: Long, session: Long, clock: Long) = org.pingless.store.sql.Record(
        |    id = 0, for_study = forStudy, session = session, clock = clock,
        |${lines(ofApp) { "$column = app?.$property?.let { ${codec.toCell} }" }}
        |${lines(stored) { "$column = $property${if (unknown == "null") "?" else ""}.let { ${codec.toCell} }" }}
        |)
        |
        |/** A number that a later release added to an enumeration reads as unknown. */
        |fun org.pingless.store.sql.Record.toMeasurement() = Measurement(
        |    app = if (app_name == null) null else App(${ofApp.joinToString { it.readCell() }}),
        |${lines(stored) { readCell() }}
        |)
    """

    fun fieldList() = """
        |/**
        | * Every field that the device knows, by its name, for all that shows a record. A value is text, a number, a
        | * Boolean or a list of flags. It is null if it is unknown or withheld, or its record or session is not given.
        | */
        |fun fieldsOf(record: Measurement? = null, session: Session? = null): Map<String, Any?> = mapOf(
        |${lines(fields) { "\"$name\" to $path?.let { ${codec.shown} }" }}
        |)
    """

    /** For each enum, the property that gives a value's label. */
    fun words() = fields.filter { it.enum != null }.distinctBy { it.enum }.joinToString("\n\n") { field ->
        val branches = field.labels.map { "\"${field.enumPrefix}${it.uppercase().replace('.', '_')}\" -> \"$it\"" }
        "val ${field.enum}.word: String? get() = when (name) { ${branches.joinToString("; ")}; else -> null }"
    }

    fun batchCodec() = """
        |internal fun ColumnWriter.columns(sessions: List<Int>, clocks: List<Int>) = Columns(
        |    session = sessions, clock = clocks, app = app { app },
        |${lines(ofRecord.filter { it.wire != null }) { "$wire = ${codec.batchFunction} { ${valueToSend()} }" }}
        |)
        |
        |internal fun RowReader.record() = Measurement(
        |    app = app(columns.app),
        |${lines(stored.filter { it.wire != null }) { "$property = ${orUnknown(valueSent())}" }}
        |)
    """

    fun privacyFilter() = """
        |/** A new record with only the fields whose privacy class may be uploaded. `limitedTo` sees to consent. */
        |internal fun Measurement.keeping(showsDestination: Boolean, showsAddress: Boolean) = Measurement(
        |    app = app,
        |${lines(stored.of(Privacy.ALWAYS) + stored.of(Privacy.CONSENTED)) { "$property = $property" }}
        |${lines(stored.of(Privacy.DESTINATION)) { "$property = if (showsDestination) $property else $unknown" }}
        |${lines(stored.of(Privacy.ADDRESS)) { "$property = if (showsAddress) $property else $unknown" }}
        |)
    """

    private fun List<Field>.of(privacy: Privacy) = filter { it.privacy == privacy }

    private fun lines(fields: List<Field>, line: Field.() -> String) = fields.joinToString("\n") { "    ${it.line()}," }

    private val Field.optionalType get() = codec.kotlin + if (unknown == "null") "?" else ""

    private val Field.path get() = "${if (holder == "app") "record.app" else holder}.$property".replace(".", "?.")

    private fun Field.orUnknown(value: String) =
        if (type == "address" || unknown == "null") value else "$value ?: $unknown"

    private fun Field.readCell() =
        "$property = ${orUnknown("$column${if (isRequired) "" else "?"}.let { ${codec.fromCell} }")}"

    private fun Field.valueToSend() = property + beyond?.let { "?.minus(${camelCase(it)} ?: 0)" }.orEmpty()

    private fun Field.valueSent() = when {
        type == "time" -> "timeMs"
        beyond != null -> "duration(columns.$wire)?.plus(duration(columns.$beyond) ?: 0)"
        else -> "${codec.batchFunction}(columns.$wire)"
    }
}
