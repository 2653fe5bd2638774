package org.pingless.store.sql

/** How many rows long work takes at a time. A page fits Android's cursor window, and writers wait for only one. */
internal const val PAGE_ROWS = 4_000L

/** The two lowest bits of `record.for_study`. */
object ForStudy {
    const val NO = 0L
    const val YES = 1L
    const val UNNAMED = 2L
}
