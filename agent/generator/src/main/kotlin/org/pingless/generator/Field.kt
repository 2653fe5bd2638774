package org.pingless.generator

import com.fasterxml.jackson.databind.JsonNode
import com.fasterxml.jackson.dataformat.toml.TomlMapper
import java.io.File

/** The fields that a device knows, in the file's order. */
internal fun readFields(file: File): List<Field> = TomlMapper().readTree(file)["fields"].properties()
    .map { (name, keys) -> Field(name, keys) }
    .filter { it.privacy != Privacy.SERVER }

internal enum class Privacy { ALWAYS, CONSENTED, DESTINATION, ADDRESS, LOCAL, SERVER }

/** One entry of schema/fields.toml, which explains the keys, and the Kotlin that goes with its type. */
internal class Field(val name: String, private val keys: JsonNode) {
    val privacy = Privacy.valueOf(required("privacy").uppercase())
    val meaning = required("meaning")
    val type = required("type")
    val wire = keys["wire"]?.asText()
    val beyond = keys["beyond"]?.asText()
    val enum = keys["enum"]?.asText()
    val labels = keys.path("labels").map { it.asText() }
    val isRequired = keys.path("required").asBoolean()
    val isComputed = keys.path("computed").asBoolean()

    /** `app` or `session` for a field of that message, or else `record`. */
    val holder = wire?.substringBefore('.', "record") ?: "record"

    /** Its column in the device's store. */
    val column = keys["device"]?.asText() ?: wire?.replace('.', '_') ?: name

    /** The path from its [holder] to its value. */
    val property = if (holder == "record") camelCase(column) else checkNotNull(wire).substringAfter('.')

    /** What the names of its [enum]'s values begin with. */
    val enumPrefix = enum?.replace(Regex("(?<=.)(?=[A-Z])"), "_")?.uppercase() + "_"

    /** The value that stands for unknown or withheld. */
    val unknown = when {
        type == "flags" -> "emptySet()"
        type == "address" -> "$property.withheld()"
        enum != null -> "$enum.${enumPrefix}UNSPECIFIED"
        isRequired -> "0"
        holder == "app" && type == "text" -> "\"\""
        else -> "null"
    }

    val codec = when (type) {
        "time" -> Codec("Long", "time", shown = "rfc3339(it)")
        "duration" -> Codec("Long", "duration", shown = "milliseconds(it)")
        "text" -> Codec("String", "text", shown = "it.ifEmpty { null }")
        "address" -> Codec(ADDRESS, "address", "it.address", "$ADDRESS.getByAddress(it)", "addressText(it)")
        "flags" -> Codec("Set<Flag>", "flags", "it.bits.toLong()", "flagsOf(it.toInt())", "flagWords(it)")
        "enum" -> choice(shown = "it.word")
        "boolean" -> if (enum == null) Codec("Boolean", "", "if (it) 1L else 0L", "it != 0L") else choice("truth(it)")
        "int16", "int32", "int64" -> Codec("Int", "number", "it.toLong()", "it.toInt()", integer())
        else -> error("the field $name has the unknown type $type")
    }

    init {
        val isUploaded = privacy !in listOf(Privacy.LOCAL, Privacy.SERVER)
        require(isUploaded == (wire != null)) { "the field $name needs `wire` if its class is uploaded, and only then" }
        require(holder == "record" || privacy == Privacy.ALWAYS) {
            "the field $name cannot be withheld from its $holder"
        }
    }

    private fun required(key: String) = requireNotNull(keys[key]?.asText()) { "the field $name needs `$key`" }

    private fun choice(shown: String) =
        Codec("$enum", "choice", "it.value.toLong()", "$enum.fromValue(it.toInt())", shown)

    private fun integer() = if (keys.path("range").path(0).asLong() < 0) "it" else "unsigned(it)"
}

/**
 * How a value of the Kotlin type [kotlin] is converted. [batchFunction] is in both `ColumnWriter` and `RowReader`.
 * The others are expressions of `it`: to and from a cell of the store, and to what a person is shown.
 */
internal class Codec(
    val kotlin: String,
    val batchFunction: String,
    val toCell: String = "it",
    val fromCell: String = "it",
    val shown: String = "it",
)

internal fun camelCase(name: String) = name.replace(Regex("_(.)")) { it.groupValues[1].uppercase() }

private const val ADDRESS = "java.net.InetAddress"
