package org.pingless.store

import java.text.Normalizer

/**
 * A name as a CSV cell must hold it, so that a spreadsheet shows it as text and `pingless import` reads it back
 * unchanged. Any app chooses its own names. schema/cases/spreadsheets.toml states the rule, which the server has too.
 */
internal fun spreadsheetText(name: String): String {
    if (name.firstOrNull() != '-' && name.all { it in PLAIN }) return name
    val cell = name.replace(TO_ESCAPE) { "\\u{${it.value[0].code.toString(16)}}" }.replace(BEFORE_INNER_FORMULA, "'")
    val bare = cell.trimStart('\'')
    val tidied = Normalizer.normalize(bare, Normalizer.Form.NFC).replace('\u00a0', ' ').trim()
    return if (STARTS_FORMULA.matchesAt(cell, 0) || tidied != bare) "'$cell" else cell
}

/** Nearly every cell has only these, and so needs none of the slower tests. */
private val PLAIN = (('a'..'z') + ('A'..'Z') + ('0'..'9') + "-.:_".toList()).toSet()

private const val FORMULA = """['" ]*[=+\-@\uff1d\uff0b\uff0d\uff20]"""
private val STARTS_FORMULA = Regex(FORMULA)

/** A spreadsheet that is set to split at another separator ignores quotes that do not begin a cell. */
private val BEFORE_INNER_FORMULA = Regex("""(?<=[;\t\n])(?=$FORMULA)""")

/** Control characters but tab and newline, direction marks, and a backslash that would be taken for an escape. */
private val TO_ESCAPE = Regex("""[\x01-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]|\\(?=u\{)""")
