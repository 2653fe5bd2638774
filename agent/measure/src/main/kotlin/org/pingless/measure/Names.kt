package org.pingless.measure

import org.pingless.schema.DomainSource
import org.pingless.schema.OwnerKind
import java.net.InetAddress

internal data class KnownName(val domain: String, val source: DomainSource)

/**
 * Which names led to which addresses, from the DNS answers that have passed. Apps keep answers well beyond
 * their TTL, so these are kept for an hour.
 */
internal class Names {
    private class Answer(val domain: String, val nanos: Long)

    /** The latest answer for an address, whoever asked. */
    private class Shared(val answer: Answer, val owner: Owner?, val contestedUntil: Long, val lendable: Boolean)

    private val own = recent<Pair<Owner, InetAddress>, Answer>()
    private val shared = recent<InetAddress, Shared>()

    fun learn(owner: Owner?, domain: String, addresses: List<InetAddress>, nanos: Long) {
        val answer = Answer(domain, nanos)
        // What a browser looked up must not appear under another app's name, where it would be uploaded.
        val lendable = owner?.app?.kind != OwnerKind.OWNER_KIND_BROWSER
        for (address in addresses) {
            if (owner != null) own[owner to address] = answer
            val before = shared[address]
            shared[address] = when (before?.answer?.domain) {
                null -> Shared(answer, owner, nanos, lendable)
                domain -> Shared(answer, owner, before.contestedUntil, lendable || before.lendable)
                else -> Shared(answer, owner, before.answer.nanos + LIFETIME_NANOS, lendable)
            }
        }
    }

    fun find(owner: Owner?, address: InetAddress, nanos: Long): KnownName? {
        val mine = owner?.let { own[it to address] }
        if (mine != null && nanos - mine.nanos < LIFETIME_NANOS) {
            return KnownName(mine.domain, DomainSource.DOMAIN_SOURCE_OWN_DNS)
        }
        val only = shared[address] ?: return null
        if (nanos - only.answer.nanos >= LIFETIME_NANOS || nanos - only.contestedUntil < 0) return null
        return when {
            owner != null && only.owner?.app == owner.app ->
                KnownName(only.answer.domain, DomainSource.DOMAIN_SOURCE_OWN_DNS)

            only.lendable -> KnownName(only.answer.domain, DomainSource.DOMAIN_SOURCE_SHARED_DNS)

            else -> null
        }
    }

    /** For when answers were missed: what is left may no longer be the latest or the only name. */
    fun forget() {
        own.clear()
        shared.clear()
    }

    private fun <K, V> recent() = object : LinkedHashMap<K, V>(16, 0.75f, true) {
        override fun removeEldestEntry(eldest: Map.Entry<K, V>) = size > CAPACITY
    }

    private companion object {
        const val CAPACITY = 4096
        const val LIFETIME_NANOS = 3600_000_000_000
    }
}
