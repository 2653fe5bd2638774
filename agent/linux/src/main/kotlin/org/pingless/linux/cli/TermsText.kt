package org.pingless.linux.cli

import org.pingless.schema.Fact
import org.pingless.study.JoinLink
import org.pingless.study.Terms
import java.time.Instant

/** The last second of the year 9999. */
private const val LATEST_S = 253_402_300_799

/** What the agent itself says of a study, a line for each fact. The values are untrusted text. */
internal fun describeTerms(link: JoinLink, terms: Terms): List<String> = listOf(
    "Study" to terms.name,
    "Run by" to terms.institution,
    "Contact" to terms.contact,
    "Server" to link.grpc.toString(),
    "Records are kept for" to when (val days = terms.retention_days.toUInt()) {
        0u -> ""
        1u -> "1 day"
        else -> "$days days"
    },
    "Ends" to if (terms.ends_at_s in 1..LATEST_S) Instant.ofEpochSecond(terms.ends_at_s).toString() else "",
    "Names are sent only under" to terms.domains.joinToString(),
    "Also sent" to terms.facts.mapNotNull(::describeFact).joinToString(),
).filter { it.second.isNotEmpty() }.map { (label, value) -> "$label: $value" }

/** Null for what this agent never sends. */
private fun describeFact(fact: Fact) = when (fact) {
    Fact.FACT_LOAD -> "how busy the link was"
    Fact.FACT_TRANSFERS -> "the rough speed of large transfers"
    Fact.FACT_STUN -> "requests to call servers"
    Fact.FACT_ENCRYPTED_DNS -> "the times of encrypted look-ups"
    Fact.FACT_HTTP_HOST -> "servers' names from plain HTTP"
    Fact.FACT_ATTESTATION, Fact.FACT_UNSPECIFIED -> null
}
