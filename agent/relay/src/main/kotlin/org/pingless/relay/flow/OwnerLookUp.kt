package org.pingless.relay.flow

import org.pingless.relay.api.FlowPath
import org.pingless.relay.api.OwnerQuery
import org.pingless.relay.loop.MILLISECOND
import org.pingless.relay.loop.NEVER
import org.pingless.relay.loop.Timed

/** The relay's side of an [OwnerQuery]. [owner] starts as what an earlier query about the same flow found. */
internal class OwnerLookUp(
    private val context: RelayContext,
    override val isTcp: Boolean,
    override val path: FlowPath,
    @Volatile var owner: Int?,
) : Timed(),
    OwnerQuery {
    private val loop = context.loop
    private val giveUpAt = loop.now + PATIENCE

    @Volatile private var isAnswered = false

    @Volatile private var waiting: Runnable? = null

    /**
     * Whether the relay should still wait for the answer. Once one query has timed out, it waits for none until the
     * observer has answered that one.
     */
    val isPending get() = !isAnswered && loop.now < giveUpAt && context.overdueLookUp?.isAnswered != false

    override fun answer(owner: Int?) {
        if (owner != null) this.owner = owner
        isAnswered = true
        // On most paths the owner is known long before the server answers, and the relay's thread can sleep on.
        if (waiting != null) loop.post(::release)
    }

    /** Runs [action] on the relay's thread once this is no longer pending, which may be at once. */
    fun then(action: Runnable) {
        waiting = action
        if (isPending) loop.timers.set(this, giveUpAt) else release()
    }

    override fun onDeadline() {
        context.overdueLookUp = this
        release()
    }

    private fun release() {
        val action = waiting ?: return
        waiting = null
        loop.timers.set(this, NEVER)
        action.run()
    }

    private companion object {
        /** A look-up takes about a millisecond. This only bounds the harm that a stuck observer can do. */
        const val PATIENCE = 250 * MILLISECOND
    }
}
