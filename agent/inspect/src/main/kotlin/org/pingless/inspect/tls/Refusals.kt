package org.pingless.inspect.tls

import org.pingless.inspect.findings.Unread
import org.pingless.measure.recentlyUsed

/** Remembers which app cannot be opened at which server, so that its next try is left alone. One thread uses it. */
internal class Refusals {
    data class Key(val app: String?, val host: String, val port: Int)

    private val reasons = recentlyUsed<Key, Unread>(MAX_ENTRIES)
    private val accepted = recentlyUsed<Key, Unit>(MAX_ENTRIES)

    operator fun get(key: Key) = reasons[key]

    fun add(key: Key, reason: Unread) {
        reasons[key] = reason
    }

    /**
     * The app has hung up without a word. One that checks pins after the handshake does that, but so does a browser
     * with a spare connection. Returns whether it counts as a rejection: it does unless the app has spoken here before.
     */
    fun onSilence(key: Key) = (key !in accepted).also { if (it) add(key, Unread.PINNED) }

    fun onSpoken(key: Key) {
        accepted[key] = Unit
        reasons.remove(key)
    }

    private companion object {
        const val MAX_ENTRIES = 4096
    }
}
