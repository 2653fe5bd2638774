package org.pingless.relay.traffic

/** The kernel's round trips during the first seconds of a flow's first large transfer. */
internal class RoundTripSamples {
    private var samplesUs: IntArray? = null
    private var count = 0
    private var isClosed = false

    val wantsMore get() = !isClosed && count < MOST

    fun add(microseconds: Int) {
        val samples = samplesUs ?: IntArray(MOST).also { samplesUs = it }
        samples[count++] = microseconds
    }

    /** Forgets the samples of a transfer that stayed small. */
    fun restart() {
        if (!isClosed) count = 0
    }

    fun close() {
        isClosed = true
    }

    fun medianUs(): Int? = samplesUs?.takeIf { count >= FEWEST }?.copyOf(count)?.apply { sort() }?.get(count / 2)

    private companion object {
        const val FEWEST = 3
        const val MOST = 100
    }
}
