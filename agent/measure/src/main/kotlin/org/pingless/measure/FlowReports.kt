package org.pingless.measure

import org.pingless.relay.api.FlowPath
import org.pingless.relay.api.Speed
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.LoadDirection
import org.pingless.schema.Outcome
import org.pingless.schema.Timing

/** Passes each flow's progress on, and writes the records of large transfers. */
internal class FlowReports(private val sink: MeasurementSink) {
    /** The UDP flows that a QUIC handshake may yet name. */
    private val byPath = recentlyUsed<FlowPath, FlowTracker>(MAX_AWAITING_NAME)

    fun onExchanging(tracker: FlowTracker, start: AttemptStart) {
        tracker.start = start
        byPath[tracker.path] = tracker
    }

    fun onQuicAttempt(path: FlowPath, attempt: Measurement) {
        if (attempt.outcome == Outcome.OUTCOME_OK) byPath[path]?.attempt = attempt
    }

    fun onCarried(event: Event.Carried) {
        val (tracker, counts) = event.tracker to event.counts
        if (counts.isOver && !tracker.isTcp) byPath.remove(tracker.path, tracker)
        val flow = tracker.describe(counts) ?: return
        val before = tracker.reported
        tracker.reported = counts
        val (up, down) = flow.bytesUp - (before?.bytesUp ?: 0) to flow.bytesDown - (before?.bytesDown ?: 0)
        sink.carried(FlowProgress(flow, up, down))
        counts.download?.let { recordTransfer(event, LoadDirection.LOAD_DIRECTION_DOWNLOAD, it) }
        counts.upload?.let { recordTransfer(event, LoadDirection.LOAD_DIRECTION_UPLOAD, it) }
    }

    /**
     * Says no more of a flow than its attempt's record has, but for a step of speed. A flow without such a record may
     * be a call, whose address is a person's. There is one record for each direction, with the attempt's time, because
     * the number and times of a video's pieces would give its length away.
     */
    private fun recordTransfer(event: Event.Carried, direction: LoadDirection, speed: Speed) {
        val tracker = event.tracker
        val attempt = tracker.attempt?.takeUnless { it.isToResolver } ?: return
        if (!tracker.recordedTransfers.add(direction)) return
        sink.add(
            Measurement(
                timeMs = attempt.timeMs,
                kind = Kind.KIND_TRANSFER,
                outcome = Outcome.OUTCOME_OK,
                address = attempt.address,
                port = attempt.port,
                app = attempt.app,
                domain = attempt.domain,
                domainSource = attempt.domainSource,
                rttUs = speed.rttUs?.toLong(),
                timing = if (speed.rttUs == null) Timing.TIMING_UNSPECIFIED else Timing.TIMING_KERNEL_TCP,
                flags = checkNotNull(tracker.start).flagsUntil(event.deviceState) intersect TRANSFER_FLAGS,
                loadDirection = direction,
                goodputKbps = goodputStep(speed.kbps),
            ),
        )
    }

    private companion object {
        const val MAX_AWAITING_NAME = 4096
        val TRANSFER_FLAGS = setOf(Flag.FLAG_NETWORK_CHANGED, Flag.FLAG_ON_LINK)
    }
}
