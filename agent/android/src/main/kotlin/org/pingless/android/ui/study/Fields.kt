package org.pingless.android.ui.study

import org.pingless.measure.Measurement
import org.pingless.schema.Session
import org.pingless.store.word
import org.pingless.store.wordAfter
import java.time.Instant

/** Every field that a filtered record has, under its name in the schema. */
internal fun Measurement.fields() = present(
    "time" to Instant.ofEpochMilli(timeMs),
    "kind" to kind.wordAfter("KIND_"),
    "outcome" to outcome.wordAfter("OUTCOME_"),
    "app" to app?.name,
    "app_version" to app?.version,
    "app_kind" to app?.kind?.wordAfter("OWNER_KIND_"),
    "domain" to domain,
    "domain_source" to domainSource.wordAfter("DOMAIN_SOURCE_"),
    "ip_version" to if (address.address.size == 4) 4 else 6,
    "address" to address.takeUnless { it.isAnyLocalAddress }?.hostAddress,
    "port" to port.takeIf { it != 0 },
    "rtt_us" to rttUs,
    "timing" to timing.wordAfter("TIMING_"),
    "wait_us" to waitUs,
    "flags" to flags.mapNotNull { it.wordAfter("FLAG_") }.joinToString(),
    "dns_type" to dnsType,
    "resolver_scope" to resolverScope.wordAfter("RESOLVER_SCOPE_"),
    "tls_version" to tlsVersion.word,
    "resumption" to resumption.wordAfter("RESUMPTION_"),
    "alpn" to alpn,
    "tls_first_byte_us" to tlsFirstByteUs,
    "tls_handshake_us" to tlsHandshakeUs,
    "quic_version" to quicVersion?.toUInt(),
)

internal fun Session.fields() = present(
    "id" to id,
    "network" to network.wordAfter("NETWORK_TYPE_"),
    "radio" to radio.wordAfter("RADIO_"),
    "carrier_code" to carrier_code,
    "signal_dbm" to signal_dbm,
    "roaming" to roaming,
    "metered" to metered,
    "utc_offset_min" to utc_offset_min,
    "private_dns" to private_dns.wordAfter("PRIVATE_DNS_"),
    "isp" to isp?.name,
    "isp_asn" to isp?.asn?.toUInt(),
    "isp_country" to isp?.country,
)

private fun present(vararg fields: Pair<String, Any?>) =
    fields.associate { (name, value) -> name to value?.toString().orEmpty() }.filterValues { it.isNotEmpty() }
