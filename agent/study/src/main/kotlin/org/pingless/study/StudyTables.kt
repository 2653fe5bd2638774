package org.pingless.study

import org.pingless.store.Store
import org.pingless.study.sql.Database

/** Runs the transactions of [store] with the study's tables in view as well as the store's own. */
internal class StudyTables(private val store: Store) {
    val sharing = requireNotNull(store.sharing as? StudySharing) { "the store was opened without StudySharing" }

    fun <T> read(body: Database.() -> T): T = store.read { sharing.database.body() }

    fun <T> write(body: Database.() -> T): T = store.write { sharing.database.body() }

    fun <T> delete(body: Database.() -> T): T = store.delete { sharing.database.body() }
}
