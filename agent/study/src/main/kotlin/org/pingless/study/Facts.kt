// The facts that a study gets only if its consent text names them. schema/cases/consent.toml holds the server to this.
package org.pingless.study

import org.pingless.measure.Measurement
import org.pingless.measure.goodputStep
import org.pingless.measure.isToResolver
import org.pingless.schema.DomainSource
import org.pingless.schema.Fact
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.Load
import org.pingless.schema.LoadDirection

/** This record with only what [facts] cover, or null if all of it is a fact that they do not. */
internal fun Measurement.limitedTo(facts: Collection<Fact>): Measurement? {
    val isTransfer = kind == Kind.KIND_TRANSFER
    val whole = when {
        isTransfer -> Fact.FACT_TRANSFERS
        kind == Kind.KIND_STUN -> Fact.FACT_STUN
        isToResolver && (kind != Kind.KIND_DNS || Flag.FLAG_DNS_OVER_TLS in flags) -> Fact.FACT_ENCRYPTED_DNS
        else -> null
    }
    if (whole != null && whole !in facts) return null
    val showsLoad = Fact.FACT_LOAD in facts
    val showsName = Fact.FACT_HTTP_HOST in facts || domainSource != DomainSource.DOMAIN_SOURCE_HTTP_HOST
    return copy(
        domain = domain.takeIf { showsName },
        domainSource = if (showsName) domainSource else DomainSource.DOMAIN_SOURCE_UNSPECIFIED,
        load = if (showsLoad) load else Load.LOAD_UNSPECIFIED,
        loadDirection = if (showsLoad || isTransfer) loadDirection else LoadDirection.LOAD_DIRECTION_UNSPECIFIED,
        goodputKbps = goodputKbps?.takeIf { isTransfer }?.let(::goodputStep),
    )
}
