package org.pingless.linux.cli

import okhttp3.HttpUrl
import org.pingless.measure.Measurement
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.Resumption
import org.pingless.store.rfc3339
import org.pingless.store.word
import org.pingless.store.wordAfter
import java.math.BigDecimal
import java.net.InetAddress

/**
 * The line that `run --jsonl` writes for this record, without its newline. A flag appears only when it is set.
 * If it [isDisclosed], the all-zero address stands for one that is withheld.
 */
internal fun Measurement.toJsonLine(isDisclosed: Boolean = false): String = json(withNulls = false) {
    beginObject()
    name("time").value(rfc3339(timeMs))
    name("kind").value(kind.word)
    name("app").value(app?.name)
    name("app_version").value(app?.version?.ifEmpty { null })
    name("owner_kind").value(app?.kind?.wordAfter("OWNER_KIND_"))
    name("domain").value(domain)
    name("domain_source").value(domainSource.wordAfter("DOMAIN_SOURCE_"))
    if (!isDisclosed || !address.isAnyLocalAddress) {
        name("ip").value(address.canonicalText())
        name("port").value(port.toLong())
    }
    name("outcome").value(outcome.wordAfter("OUTCOME_"))
    name("rtt_ms").value(milliseconds(rttUs))
    name("timing").value(timing.wordAfter("TIMING_"))
    name("wait_ms").value(milliseconds(waitUs))
    name("dns_type").value(dnsType)
    name("resolver_scope").value(resolverScope.wordAfter("RESOLVER_SCOPE_"))
    name("tls_version").value(tlsVersion.word)
    if (resumption != Resumption.RESUMPTION_UNSPECIFIED) {
        name("tls_resumed").value(resumption == Resumption.RESUMPTION_RESUMED)
    }
    name("alpn").value(alpn)
    name("tls_first_byte_ms").value(milliseconds(tlsFirstByteUs))
    name("tls_handshake_ms").value(milliseconds(tlsHandshakeUs))
    name("quic_version").value(quicVersion?.let(Integer::toUnsignedLong))
    Flag.entries.filter { it in flags }.mapNotNull { it.wordAfter("FLAG_") }.forEach { name(it).value(true) }
    endObject()
}

internal val Kind.word: String? get() = wordAfter("KIND_")

private fun milliseconds(microseconds: Long?) = microseconds?.let { BigDecimal.valueOf(it, 3) }

/** Java writes IPv6 addresses in full; OkHttp has the short form of RFC 5952. */
private fun InetAddress.canonicalText(): String {
    val text = hostAddress.substringBefore('%')
    return if (':' in text) HttpUrl.Builder().scheme("http").host(text).build().host else text
}
