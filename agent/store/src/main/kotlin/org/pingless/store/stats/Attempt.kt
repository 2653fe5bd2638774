package org.pingless.store.stats

import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.OwnerKind
import org.pingless.schema.Session
import org.pingless.store.sql.Database
import org.pingless.store.sql.ForStudy

/** As much of a record as it takes to count it, made from a row's columns. A time that is no sample is null. */
internal class Attempt(
    val id: Long,
    forStudy: Long,
    val session: Long,
    val timeMs: Long,
    kind: Long,
    outcome: Long,
    flags: Long,
    val app: String?,
    appKind: Long?,
    val domain: String?,
    rttUs: Long?,
    tlsUs: Long?,
    load: Long,
) {
    val isForStudy = forStudy != ForStudy.NO

    /** The system's own connections to an encrypted resolver are no app's. */
    private val isOfApp = appKind?.toInt() != OwnerKind.OWNER_KIND_SYSTEM_RESOLVER.value
    val isTcp = isOfApp && kind.toInt() == Kind.KIND_TCP.value
    val isQuic = isOfApp && kind.toInt() == Kind.KIND_QUIC.value
    val isBrowser = appKind?.toInt() == OwnerKind.OWNER_KIND_BROWSER.value
    val failure = (Outcome.fromValue(outcome.toInt()) ?: Outcome.OUTCOME_UNSPECIFIED)
        .takeIf { isFailure(it, flags.toInt()) }
    val rttUs = rttUs?.takeIf { isHeadline(load.toInt()) && isRttUsable(flags.toInt()) }
    val tlsUs = tlsUs?.takeIf { isHeadline(load.toInt()) && isTlsUsable(isTcp, flags.toInt()) }
}

/** A session that was deleted with its records since they were read has no facts. */
internal fun Database.session(id: Long): Session =
    statsQueries.sessionFacts(id).executeAsOneOrNull()?.let(Session.ADAPTER::decode) ?: Session()
