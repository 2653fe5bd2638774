package org.pingless.measure

import org.pingless.measure.tls.ClientHello
import org.pingless.schema.DomainSource
import org.pingless.schema.OwnerKind
import java.net.InetAddress

internal data class KnownName(val domain: String, val source: DomainSource)

/**
 * Which names led to which addresses, from the DNS answers that have passed. Apps keep answers well beyond
 * their TTL, so these are kept for an hour.
 */
internal class DnsNameCache {
    private class Answer(val domain: String, val nanos: Long)

    /**
     * What is known of one address, whoever asked. [otherNameAt] is when it last had another name, and [lendableAt]
     * when an app whose answers may name other apps' connections last asked.
     */
    private class Shared(var latest: Answer) {
        var owner: Owner? = null
        var otherNameAt: Long? = null
        var lendableAt: Long? = null

        /** The latest answer that nobody is known to have asked for, and the latest such with another name. */
        var stray: Answer? = null
        var otherStray: Answer? = null

        fun addStray(answer: Answer) {
            if (stray?.domain != answer.domain) otherStray = stray
            stray = answer
        }
    }

    private val own = recentlyUsed<Pair<Owner, InetAddress>, Answer>(CAPACITY)
    private val asked = recentlyUsed<Triple<Owner?, InetAddress, String>, Unit>(CAPACITY)
    private val resolved = recentlyUsed<Pair<InetAddress, String>, Unit>(CAPACITY)
    private val shared = recentlyUsed<InetAddress, Shared>(CAPACITY)

    fun learn(owner: Owner?, domain: String, addresses: List<InetAddress>, nanos: Long) {
        if (domain == ROOT) return
        val answer = Answer(domain, nanos)
        for (address in addresses) {
            if (owner != null) {
                own[owner to address] = answer
                asked[Triple(owner, address, domain)] = Unit
            }
            val known = note(address, answer)
            known.owner = owner
            if (owner == null) known.addStray(answer)
            // What a browser looked up must not appear under another app's name, where it would be uploaded.
            // An unknown owner may be a browser, and the system's resolver asks for browsers too.
            if (owner?.app?.kind == OwnerKind.OWNER_KIND_APP) known.lendableAt = nanos
        }
    }

    /**
     * Notes an answer whose query was not seen. It names no connection, but any app's own name may now be out of date.
     */
    fun learnUnmatched(domain: String, addresses: List<InetAddress>, nanos: Long) {
        val answer = Answer(domain, nanos)
        for (address in addresses) note(address, answer).addStray(answer)
    }

    /** The name by which [owner] came to [address], or null if that is not certain. */
    fun find(owner: Owner?, address: InetAddress, nanos: Long): KnownName? {
        fun isRecent(time: Long?) = time != null && nanos - time < LIFETIME_NANOS
        val known = shared[address] ?: return null
        val mine = owner?.let { own[it to address] }
        if (mine != null && isRecent(mine.nanos)) {
            val rival = if (known.stray?.domain == mine.domain) known.otherStray else known.stray
            val isLatest = rival == null || rival.nanos - mine.nanos < 0
            return KnownName(mine.domain, DomainSource.DOMAIN_SOURCE_OWN_DNS).takeIf { isLatest }
        }
        if (!isRecent(known.latest.nanos) || isRecent(known.otherNameAt)) return null
        val source = when {
            owner != null && known.owner?.app == owner.app -> DomainSource.DOMAIN_SOURCE_OWN_DNS
            isRecent(known.lendableAt) -> DomainSource.DOMAIN_SOURCE_SHARED_DNS
            else -> return null
        }
        return KnownName(known.latest.domain, source)
    }

    /** Chooses between the server name in [hello] and the name from DNS, for a connection to [address]. */
    fun choose(start: AttemptStart, hello: ClientHello?, address: InetAddress): KnownName? {
        val serverName = hello?.serverName ?: return start.name
        if (!hello.hasEncryptedHello) return KnownName(serverName, DomainSource.DOMAIN_SOURCE_SNI)
        // With Encrypted Client Hello the visible name may be a decoy. Nobody looks a decoy up, so a name that DNS has
        // resolved is real, even if this app had it from the system's cache.
        val wasAskedFor = Triple(start.owner, address, serverName) in asked
        return when {
            wasAskedFor -> KnownName(serverName, DomainSource.DOMAIN_SOURCE_OWN_DNS)
            (address to serverName) in resolved -> KnownName(serverName, DomainSource.DOMAIN_SOURCE_SNI)
            start.name?.source == DomainSource.DOMAIN_SOURCE_OWN_DNS -> start.name
            else -> KnownName(serverName, DomainSource.DOMAIN_SOURCE_UNVERIFIED_SNI)
        }
    }

    /** Chooses between a request's [host] and the name from DNS. The app's own look-up stands if it agrees. */
    fun chooseForHttp(start: AttemptStart, host: String?): KnownName? = when {
        host == null || start.name == KnownName(host, DomainSource.DOMAIN_SOURCE_OWN_DNS) -> start.name
        else -> KnownName(host, DomainSource.DOMAIN_SOURCE_HTTP_HOST)
    }

    private fun note(address: InetAddress, answer: Answer) = shared.getOrPut(address) { Shared(answer) }.apply {
        if (latest.domain != answer.domain) {
            otherNameAt = latest.nanos
            lendableAt = null
            owner = null
        }
        latest = answer
        resolved[address to answer.domain] = Unit
    }

    /**
     * Forgets which names addresses had. Once answers were missed, those may no longer be the latest or the only ones.
     */
    fun forget() {
        own.clear()
        shared.clear()
    }

    private companion object {
        const val CAPACITY = 4096
        const val LIFETIME_NANOS = 3600_000_000_000
    }
}
