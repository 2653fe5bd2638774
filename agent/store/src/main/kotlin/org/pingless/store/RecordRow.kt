package org.pingless.store

import org.pingless.measure.Measurement
import org.pingless.schema.App
import org.pingless.schema.DomainSource
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.OwnerKind
import org.pingless.schema.ResolverScope
import org.pingless.schema.Resumption
import org.pingless.schema.Timing
import org.pingless.schema.TlsVersion
import org.pingless.store.sql.Record
import java.net.InetAddress

internal fun Measurement.toRow(forStudy: Long, session: Long, clock: Long) = Record(
    id = 0,
    for_study = forStudy,
    session = session,
    clock = clock,
    time_ms = timeMs,
    kind = kind.value.toLong(),
    outcome = outcome.value.toLong(),
    address = address.address,
    port = port.toLong(),
    app_name = app?.name,
    app_version = app?.version,
    app_kind = app?.kind?.value?.toLong(),
    domain = domain,
    domain_source = domainSource.value.toLong(),
    rtt_us = rttUs,
    timing = timing.value.toLong(),
    wait_us = waitUs,
    flags = flags.sumOf { it.value }.toLong(),
    dns_type = dnsType?.toLong(),
    resolver_scope = resolverScope.value.toLong(),
    tls_version = tlsVersion.value.toLong(),
    resumption = resumption.value.toLong(),
    alpn = alpn,
    tls_first_byte_us = tlsFirstByteUs,
    tls_handshake_us = tlsHandshakeUs,
    quic_version = quicVersion?.toLong(),
)

/** A number that a later release added to an enumeration reads as unknown. */
fun Record.toMeasurement() = Measurement(
    timeMs = time_ms,
    kind = Kind.fromValue(kind.toInt()) ?: Kind.KIND_UNSPECIFIED,
    outcome = Outcome.fromValue(outcome.toInt()) ?: Outcome.OUTCOME_UNSPECIFIED,
    address = InetAddress.getByAddress(address),
    port = port.toInt(),
    app = app_name?.let { name ->
        val owner = app_kind?.let { OwnerKind.fromValue(it.toInt()) } ?: OwnerKind.OWNER_KIND_UNSPECIFIED
        App(name = name, version = app_version.orEmpty(), kind = owner)
    },
    domain = domain,
    domainSource = DomainSource.fromValue(domain_source.toInt()) ?: DomainSource.DOMAIN_SOURCE_UNSPECIFIED,
    rttUs = rtt_us,
    timing = Timing.fromValue(timing.toInt()) ?: Timing.TIMING_UNSPECIFIED,
    waitUs = wait_us,
    flags = Flag.entries.filterTo(mutableSetOf()) { flags.toInt() and it.value != 0 },
    dnsType = dns_type?.toInt(),
    resolverScope = ResolverScope.fromValue(resolver_scope.toInt()) ?: ResolverScope.RESOLVER_SCOPE_UNSPECIFIED,
    tlsVersion = TlsVersion.fromValue(tls_version.toInt()) ?: TlsVersion.TLS_VERSION_UNSPECIFIED,
    resumption = Resumption.fromValue(resumption.toInt()) ?: Resumption.RESUMPTION_UNSPECIFIED,
    alpn = alpn,
    tlsFirstByteUs = tls_first_byte_us,
    tlsHandshakeUs = tls_handshake_us,
    quicVersion = quic_version?.toInt(),
)
