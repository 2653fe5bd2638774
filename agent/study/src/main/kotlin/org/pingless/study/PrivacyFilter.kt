package org.pingless.study

import org.pingless.measure.Measurement
import org.pingless.measure.isDocumentation
import org.pingless.measure.isLan
import org.pingless.measure.isPublic
import org.pingless.measure.isToResolver
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.OwnerKind
import org.pingless.schema.ResolverScope
import java.net.InetAddress

/** Systems give out passing ports from here up, and a call listens on one. Servers' customary ports lie below. */
private const val FIRST_PEER_PORT = 10_000

/**
 * What a study may see of this record, or null if all of it stays on the device. A withheld address
 * becomes the all-zero address of its family. These rules say which privacy classes are shown, and schema/fields.toml
 * says which fields each class has. schema/cases/privacy.toml holds the server to the same rules.
 */
internal fun Measurement.disclosed(): Measurement? {
    // A neighbour on the link may have a global address. Test networks put their servers there, on example addresses.
    val isNeighbour = address.isLan || (Flag.FLAG_ON_LINK in flags && !address.isDocumentation)
    if (Flag.FLAG_NO_ROUTE in flags || domain?.let(::isLocalName) == true || (isNeighbour && !isToResolver)) return null

    val ownerMayBeTraced = app?.kind == OwnerKind.OWNER_KIND_APP
    // A home router can have a global IPv6 address, which holds the volunteer's own prefix.
    val scope = when {
        !isToResolver -> ResolverScope.RESOLVER_SCOPE_UNSPECIFIED

        resolverScope == ResolverScope.RESOLVER_SCOPE_LINK -> resolverScope

        resolverScope == ResolverScope.RESOLVER_SCOPE_PRIVATE || !address.isPublic ->
            ResolverScope.RESOLVER_SCOPE_PRIVATE

        else -> ResolverScope.RESOLVER_SCOPE_PUBLIC
    }
    val showsDestination = ownerMayBeTraced && when {
        kind == Kind.KIND_DNS -> outcome == Outcome.OUTCOME_OK

        // The name of an encrypted resolver can hold its user's account.
        isToResolver -> false

        // Only a name is proof that a server answered, and not the other person in a call.
        kind == Kind.KIND_STUN || port >= FIRST_PEER_PORT -> address.isPublic && domain != null

        else -> address.isPublic
    }
    val showsAddress = when {
        isToResolver -> scope == ResolverScope.RESOLVER_SCOPE_PUBLIC && Flag.FLAG_NAMED_RESOLVER !in flags
        else -> showsDestination
    }
    return keeping(showsDestination, showsAddress)
        .copy(timeMs = Math.floorDiv(timeMs, 1000L) * 1000, resolverScope = scope)
}

/** The domains to which a study limits names. With none it sets no limit. */
internal class DomainList(domains: List<String>) {
    private val domains = domains.mapTo(HashSet(), ::canonical)

    fun allows(domain: String?): Boolean = domains.isEmpty() ||
        generateSequence(domain?.let(::canonical)) { it.substringAfter('.', "").ifEmpty { null } }.any { it in domains }

    private fun canonical(name: String) = name.trimEnd('.').lowercase()
}

/** A [disclosed] record without what tells its destination. A resolver is not a destination. */
internal fun Measurement.unnamed() = keeping(showsDestination = false, showsAddress = isToResolver)

internal fun InetAddress.withheld(): InetAddress = InetAddress.getByAddress(ByteArray(address.size))

/** `arpa` holds `home.arpa` and the reverse look-ups, which spell out an address. */
private val LOCAL_SUFFIXES = listOf(
    "arpa", "corp", "fritz.box", "home", "internal", "intranet", "lan", "local", "localdomain", "localhost", "onion",
    "private",
).map { ".$it" }

/** A name that ends in a number is an address in disguise, as some clients put one in their ClientHello. */
private fun isLocalName(domain: String): Boolean {
    val name = domain.trimEnd('.')
    if ('.' !in name || name.substringAfterLast('.').all(Char::isDigit)) return true
    return LOCAL_SUFFIXES.any { ".$name".endsWith(it, ignoreCase = true) }
}
