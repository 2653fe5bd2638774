package org.pingless.measure

import org.pingless.schema.App
import org.pingless.schema.DomainSource
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.ResolverScope
import org.pingless.schema.Resumption
import org.pingless.schema.Timing
import org.pingless.schema.TlsVersion
import java.net.InetAddress

/**
 * One attempt as the device knows it, before any privacy filter. The fields mean what the columns
 * of the same names mean in `schema/pingless/v1/batch.proto`; null is unknown or not applicable.
 */
data class Measurement(
    /** When the attempt began, in milliseconds since 1970 by the device's clock. */
    val timeMs: Long,
    val kind: Kind,
    val outcome: Outcome,
    val address: InetAddress,
    val port: Int,
    val app: App? = null,
    val domain: String? = null,
    val domainSource: DomainSource = DomainSource.DOMAIN_SOURCE_UNSPECIFIED,
    val rttUs: Long? = null,
    val timing: Timing = Timing.TIMING_UNSPECIFIED,
    /** The app's whole wait, which includes [rttUs]. */
    val waitUs: Long? = null,
    val flags: Set<Flag> = emptySet(),
    val dnsType: Int? = null,
    val resolverScope: ResolverScope = ResolverScope.RESOLVER_SCOPE_UNSPECIFIED,
    val tlsVersion: TlsVersion = TlsVersion.TLS_VERSION_UNSPECIFIED,
    val resumption: Resumption = Resumption.RESUMPTION_UNSPECIFIED,
    val alpn: String? = null,
    val tlsFirstByteUs: Long? = null,
    val tlsHandshakeUs: Long? = null,
    val quicVersion: Int? = null,
)
