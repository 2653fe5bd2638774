package org.pingless.store

import app.cash.sqldelight.db.SqlDriver

private const val TRIM_INTERVAL_MS = 3_600_000L

/**
 * Rewrites the store's file after some of a table's rows were deleted. `secure_delete` zeroes those rows, but not the
 * old copies that SQLite left in the unused parts of pages when it moved rows between them.
 *
 * A rewrite keeps every id. It holds the store's lock throughout, and needs room for a journal as large as the file.
 */
internal class Rewriter(private val driver: SqlDriver) {
    private var isOwed = false
    private var dueSinceBootMs = 0L

    /** It fails quietly, as on a full disk: the deletion stands, and the next rewrite makes up for this one. */
    fun rewrite() {
        isOwed = runCatching { driver.execute(null, "VACUUM", 0) }.isFailure
    }

    /** A full store may be trimmed every few seconds, so its writer rewrites it at most once an hour. */
    fun afterAppend(isTrimmed: Boolean, sinceBootMs: Long) {
        isOwed = isOwed || isTrimmed
        if (!isOwed || sinceBootMs < dueSinceBootMs) return
        dueSinceBootMs = sinceBootMs + TRIM_INTERVAL_MS
        rewrite()
    }

    fun beforeClose() {
        if (isOwed) rewrite()
    }
}
