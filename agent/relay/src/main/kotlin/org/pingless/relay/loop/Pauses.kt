package org.pingless.relay.loop

/**
 * Tells one descriptor's reader when the loop has paused. The first packet after a pause usually comes alone, so the
 * reader does not look for a second. If there is one, the next turn brings it, and a busy loop never pauses.
 */
internal class Pauses(private val loop: EventLoop) {
    private var seen = loop.pauses

    /** Whether the loop has paused since the last call. */
    fun take() = (loop.pauses != seen).also { seen = loop.pauses }
}
