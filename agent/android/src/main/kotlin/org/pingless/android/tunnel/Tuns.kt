package org.pingless.android.tunnel

import android.os.ParcelFileDescriptor

/** Android adds a new TUN to its VPN network a moment after `establish` has returned. */
internal const val JOINING_MS = 2_000L

/**
 * Whether the TUN of the VPN network [generation], which was replaced [agoMs] ago, may be closed.
 *
 * Closing a TUN removes its IPv4 address, and Android then ends every connection from that address, unless another
 * TUN of the same VPN network has it too. So a former VPN network's TUN stays, idle, until its address is about to be
 * used again. Its connections go through the newest TUN.
 */
internal fun mayClose(generation: Int, agoMs: Long, currentGeneration: Int) = when (generation) {
    currentGeneration -> agoMs >= JOINING_MS
    else -> currentGeneration - generation >= OWN_IPV4.size - 1
}

/** Holds TUNs open for as long as apps' connections depend on them. The relay has a descriptor of its own. */
internal class Tuns : AutoCloseable {
    private class Held(val tun: ParcelFileDescriptor, val generation: Int, var replacedAtMs: Long? = null)

    private val held = ArrayList<Held>()

    fun add(tun: ParcelFileDescriptor, generation: Int, nowMs: Long) {
        held.lastOrNull()?.replacedAtMs = nowMs
        held.add(Held(tun, generation))
    }

    fun closeUnneeded(nowMs: Long) = closeIf { old ->
        old.replacedAtMs?.let { mayClose(old.generation, nowMs - it, held.last().generation) } == true
    }

    fun closeReplaced() = closeIf { it.replacedAtMs != null }

    override fun close() = closeIf { true }

    private fun closeIf(condition: (Held) -> Boolean) = held.filter(condition).forEach {
        held.remove(it)
        it.tun.close()
    }
}
