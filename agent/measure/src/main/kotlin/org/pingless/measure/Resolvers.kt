package org.pingless.measure

import org.pingless.measure.tls.ClientHello
import org.pingless.relay.api.FlowPath
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.OwnerKind
import org.pingless.schema.ResolverScope
import java.net.InetAddress

const val DNS_PORT = 53

/** For DNS over TLS (RFC 7858) and over QUIC (RFC 9250). */
private const val ENCRYPTED_DNS_PORT = 853

internal val FlowPath.isDns get() = server.port == DNS_PORT

internal val FlowPath.isEncryptedDns get() = server.port == ENCRYPTED_DNS_PORT

/** Whether the record is about a resolver: a query, or the handshake with an encrypted one. */
val Measurement.isToResolver
    get() = kind == Kind.KIND_DNS || resolverScope != ResolverScope.RESOLVER_SCOPE_UNSPECIFIED

internal fun Device.scopeOf(resolver: InetAddress) = when {
    resolver.isLoopbackAddress || resolver.isLinkLocalAddress || isOnLink(resolver) -> ResolverScope.RESOLVER_SCOPE_LINK
    resolver.isPublic -> ResolverScope.RESOLVER_SCOPE_PUBLIC
    else -> ResolverScope.RESOLVER_SCOPE_PRIVATE
}

/** A network offers its resolvers by address. One that is asked for by name was chosen, and may be the user's own. */
internal val ClientHello.resolverFlags get() = setOfNotNull(Flag.FLAG_NAMED_RESOLVER.takeIf { serverName != null })

/**
 * Gives a connection that began with [hello] its resolver's scope, if it went to an encrypted resolver. DNS over HTTPS
 * has no port of its own, so there only the owner tells.
 */
internal fun Measurement.withResolver(hello: ClientHello?, device: Device): Measurement {
    val hasDnsPort = port == ENCRYPTED_DNS_PORT
    if (hello == null || !(hasDnsPort || app?.kind == OwnerKind.OWNER_KIND_SYSTEM_RESOLVER)) return this
    val transport = setOfNotNull(Flag.FLAG_DNS_OVER_TLS.takeIf { hasDnsPort && kind == Kind.KIND_TCP })
    return copy(flags = flags + transport + hello.resolverFlags, resolverScope = device.scopeOf(address))
}
