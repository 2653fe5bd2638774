package org.pingless.generator

import java.io.File

/** Takes the path of fields.toml, the module to write for, and the folder to write into. */
fun main(arguments: Array<String>) {
    val (table, module, folder) = arguments
    val sources = Sources(readFields(File(table)))
    val declarations = when (module) {
        "measure" -> listOf(sources.measurement())
        "store" -> listOf(sources.rowCodec(), sources.fieldList(), sources.words())
        "study" -> listOf(sources.batchCodec(), sources.privacyFilter())
        else -> error("there is nothing to generate for $module")
    }
    val head = """
        |// Generated from schema/fields.toml by agent/generator.
        |@file:Suppress("UNNECESSARY_SAFE_CALL", "USELESS_ELVIS")
        |
        |package org.pingless.$module
        |
        |import org.pingless.measure.*
        |import org.pingless.schema.*
    """
    File(folder, "Fields.kt").writeText((listOf(head) + declarations).joinToString("\n\n") { it.trimMargin() })
}
