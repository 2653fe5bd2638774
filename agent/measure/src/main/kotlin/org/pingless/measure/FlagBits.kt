package org.pingless.measure

import org.pingless.schema.Flag

/** The flags as one number, which is how they are stored and sent. */
val Set<Flag>.bits: Int get() = sumOf { it.value }

fun flagsOf(bits: Int): Set<Flag> = Flag.entries.filterTo(mutableSetOf()) { bits and it.value != 0 }
