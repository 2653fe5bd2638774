package org.pingless.store

import com.fasterxml.jackson.dataformat.toml.TomlMapper
import org.pingless.measure.Measurement
import org.pingless.schema.DomainSource
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.Load
import org.pingless.schema.Outcome
import org.pingless.schema.OwnerKind
import org.pingless.schema.ResolverScope
import org.pingless.store.sql.Record

/** The text of a file in schema/. */
fun schemaFile(path: String): String = checkNotNull(TestDevice::class.java.getResource("/$path")).readText()

/** The cases in a file of schema/cases, which the server's tests run too. privacy.toml there explains their form. */
fun cases(name: String): List<Map<String, String>> {
    val file = TomlMapper().readTree(schemaFile("cases/$name.toml"))
    return file["case"].flatMap { case ->
        val keys = (file.path("usual").properties() + case.properties()).associate { it.toPair() }
        keys.entries.fold(listOf(emptyMap())) { expanded, (key, value) ->
            val values = if (value.isArray) value.toList() else listOf(value)
            expanded.flatMap { earlier -> values.map { earlier + (key to it.asText()) } }
        }
    }
}

/** A row with a value in every column, whichever columns the table has. */
val FULL_ROW = Record::class.java.constructors.single().run {
    val values = mapOf<Class<*>, Any>(String::class.java to "text", ByteArray::class.java to byteArrayOf(1, 2, 3, 4))
    newInstance(*parameterTypes.map { values[it] ?: 1L }.toTypedArray()) as Record
}

/** The record that a case describes. Every field that the case does not name has a value too. */
fun recordOf(case: Map<String, String>): Measurement = with(FULL_ROW.toMeasurement()) {
    fun <T> named(key: String, values: List<T>, word: (T) -> String?): T? =
        case[key]?.let { label -> values.single { word(it).orEmpty() == label } }

    val flagWords = case.getValue("flags").split(' ')
    copy(
        kind = named("kind", Kind.entries) { it.word } ?: kind,
        outcome = named("outcome", Outcome.entries) { it.word } ?: outcome,
        app = named("owner_kind", OwnerKind.entries) { it.word }?.let { app?.copy(kind = it) },
        resolverScope = named("resolver_scope", ResolverScope.entries) { it.word } ?: resolverScope,
        load = named("load", Load.entries) { it.word } ?: load,
        domainSource = named("domain_source", DomainSource.entries) { it.word } ?: domainSource,
        domain = case["domain"]?.ifEmpty { null },
        address = case["ip"]?.let(::ip) ?: address,
        port = case["port"]?.toInt() ?: port,
        flags = Flag.entries.filterTo(mutableSetOf()) { it.word in flagWords },
    )
}
