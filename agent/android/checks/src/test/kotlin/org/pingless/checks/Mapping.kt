package org.pingless.checks

import java.io.File

private val CLASS = Regex("""(\S+) -> (\S+):""")
private val FRAME = Regex("""\s+(\d+:\d+):\S+ ([^(]+)\(.* -> (\S+)""")

/**
 * Reads R8's [mapping]. For each method with code, it gives the full name in the source by the name in the dex, as in
 * `La;->b`. R8 moves methods into unrelated classes, so the name of their class says nothing.
 */
internal fun sourceNames(mapping: File): List<Pair<String, String>> {
    // Inlined code has one line for each frame, and the last is the method that holds it.
    val byRange = HashMap<Pair<String, String>, String>()
    var (sourceClass, dexClass) = "" to ""
    mapping.forEachLine { line ->
        CLASS.matchEntire(line)?.destructured?.let { (source, dex) ->
            sourceClass = source
            dexClass = dex.replace('.', '/')
        }
        FRAME.matchEntire(line)?.destructured?.let { (range, source, dex) ->
            byRange["L$dexClass;->$dex" to range] = if ('.' in source) source else "$sourceClass.$source"
        }
    }
    return byRange.map { (place, source) -> place.first to source }.distinct()
}
