package org.pingless.store

import app.cash.sqldelight.db.QueryResult
import app.cash.sqldelight.db.SqlDriver
import app.cash.sqldelight.db.SqlSchema
import org.pingless.measure.Measurement
import org.pingless.schema.Session
import org.pingless.store.sql.ForStudy

/**
 * All that a [Store] knows of a study: which new rows the study is owed, and what to tell it when rows are deleted.
 * A store that has none shares nothing.
 *
 * The study keeps its tables in the store's file. Each method is called inside the transaction that changes the
 * store's rows, so the two cannot disagree after a crash, or when several processes write.
 */
interface Sharing {
    /** The consent that covers new rows from the boot [bootId], or null if there is none. */
    fun consent(bootId: String): Consent?

    /** A new session's [facts], with the ISP of the network that has this [networkTag] if the study has named it. */
    fun named(facts: Session, tag: String): Session

    /**
     * Copies one batch of the rows that wait for the study, up to those ids, because they are about to be deleted.
     * Returns false if none were left to copy.
     */
    fun setAside(throughRecord: Long, throughCoverage: Long, nowMs: Long): Boolean

    /** Reports the [ids] of deleted records that had been marked for the study. */
    fun onDeleted(ids: List<Long>)

    /** Reports that the store has finished deleting old rows: those before [beforeMs], or those beyond [capacity]. */
    fun onTrimmed(beforeMs: Long, capacity: Long, nowMs: Long)

    /** Reports that the user has deleted all records. */
    fun onErased()

    interface Factory {
        /** The store's tables and the study's together. They share one version number and one series of migrations. */
        val schema: SqlSchema<QueryResult.Value<Unit>>

        fun attachTo(driver: SqlDriver): Sharing
    }
}

/** A volunteer's consent, as it stands during one transaction. */
interface Consent {
    /** What began earlier in this boot is not shared. */
    val sinceBootMs: Long

    /** Decides how much the study gets of a [record] that began under consent. [ForStudy] explains the result. */
    fun classify(record: Measurement): Long

    /** Reports the times of the records that were just marked for the study, and how many it has missed. */
    fun onAppended(timesMs: List<Long>, lostRecords: Long)
}

/** The key under which a network is named. It includes the boot, since hosts number their networks afresh at each. */
fun networkTag(bootId: String, networkKey: String) = "$bootId/$networkKey"
