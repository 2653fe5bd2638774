package org.pingless.relay.tcp

import org.pingless.relay.wire.TcpSegment

/** The largest segments in each direction, counted as TCP's MSS option counts them: with their options. */
internal data class SegmentSizes(val fromApp: Int, val toApp: Int) {
    companion object {
        /**
         * [pathPayload] is what the outside socket can put into one packet to the server, and [linkPayload] what the
         * device's own link would carry.
         */
        fun of(opening: Opening, pathPayload: Int, linkPayload: Int): SegmentSizes {
            val apps = if (opening.maxSegmentSize == 0) DEFAULT else maxOf(opening.maxSegmentSize, SMALLEST)
            val options = if (opening.hasTimestamps) TcpSegment.TIMESTAMPS_SIZE else 0
            // Segments a little larger than the path's would each go out as two. A TUN that is wider than the link
            // was chosen for its large segments.
            val hasWiderTun = apps > linkPayload + TcpSegment.TIMESTAMPS_SIZE
            return SegmentSizes(
                fromApp = if (hasWiderTun) apps else (pathPayload + options).coerceIn(SMALLEST, apps),
                toApp = if (opening.isForwarded) apps else maxOf(apps, LARGE),
            )
        }

        private const val DEFAULT = 536
        private const val SMALLEST = 48

        /**
         * A write to a TUN is not held to its MTU, and Linux takes a segment of any size, as it does from a network
         * card that merges them. This one still fits 32 KiB of kernel memory, the most that is always to be had.
         */
        private const val LARGE = 31_000
    }
}
