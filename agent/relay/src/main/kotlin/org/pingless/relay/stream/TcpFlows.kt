package org.pingless.relay.stream

import org.pingless.relay.buffer.ChunkPool
import org.pingless.relay.buffer.ChunkPool.Companion.CHUNK_SIZE
import org.pingless.relay.flow.FEW_FLOWS
import org.pingless.relay.flow.IcmpError
import org.pingless.relay.flow.RelayContext
import org.pingless.relay.kernel.Errno
import org.pingless.relay.loop.MILLISECOND
import org.pingless.relay.loop.NEVER
import org.pingless.relay.loop.SECOND
import org.pingless.relay.loop.Timed
import org.pingless.relay.tcp.Opening
import org.pingless.relay.tcp.Workspace
import org.pingless.relay.wire.DEFAULT_HOP_LIMIT
import org.pingless.relay.wire.Endpoint
import org.pingless.relay.wire.IpPacket
import org.pingless.relay.wire.SequenceNumber
import org.pingless.relay.wire.TcpSegment
import org.pingless.relay.wire.TcpSegment.Companion.ACK
import org.pingless.relay.wire.TcpSegment.Companion.RST
import java.util.Random

/**
 * All TCP connections: finds a segment's flow, answers segments that have none, and shares out the pool.
 * [freeDescriptors] is called when there are none left.
 */
internal class TcpFlows(val context: RelayContext, private val freeDescriptors: () -> Unit) {
    private val loop = context.loop
    private val pool = ChunkPool(context.memory, context.kernel.memory.reserve(MEMORY, CHUNK_SIZE), MEMORY / CHUNK_SIZE)
    private val byKey = HashMap<FlowKey, TcpEntry>()

    /** Every entry. Unlike [byKey], it keeps those whose app is gone while their last bytes are still going out. */
    private val all = HashSet<TcpEntry>()
    private val touched = ArrayList<TcpFlow>()
    private val segment = TcpSegment()
    private var lookUpKey = FlowKey(Endpoint(), Endpoint())
    private var probedAt = loop.now
    val workspace = Workspace(pool)
    val recentEnds = RecentEnds()
    val random = Random()

    /** Once a burst is over, gives the memory that it touched back to the system. */
    private val trimmer = object : Timed() {
        override fun onDeadline() {
            if (pool.used > 0) return
            context.kernel.memory.discard(pool.start, pool.peak * CHUNK_SIZE)
            pool.peak = 0
        }
    }

    val count get() = all.size

    private val hasRoom get() = count < context.settings.maxTcpFlows

    /** The most connections that one app may have: four times the free places, so that others always find some. */
    private val share get() = maxOf(FEW_FLOWS, 4 * (context.settings.maxTcpFlows - count))

    /** Whether some app may have more than its share. */
    val isCrowded get() = count > share

    /** Whether a flow still needs payload that lies in the packets just read. */
    val refersToPackets get() = workspace.stagedBy != null

    fun onPacket(packet: IpPacket) {
        if (!segment.parse(packet)) {
            context.malformedPackets++
            return
        }
        // The parser reuses its endpoints, so one key serves for every look-up.
        if (lookUpKey.app !== packet.source) lookUpKey = FlowKey(packet.source, packet.destination)
        val entry = byKey[lookUpKey]
        when {
            entry != null && (!segment.isOpening || segment.sequence == entry.opening.irs) ->
                entry.onSegment(segment)

            segment.isOpening -> {
                entry?.onSuperseded()
                open(Opening(segment, isForwarded = packet.hopLimit != DEFAULT_HOP_LIMIT))
            }

            else -> answerStray()
        }
    }

    /** Has [flow] served when the drain ends. */
    fun touch(flow: TcpFlow) {
        touched.add(flow)
    }

    fun endDrain() {
        for (i in 0 until touched.size) touched[i].serve()
        touched.clear()
    }

    fun hasMoreThanItsShare(owner: Int?) = all.count { it.owner == owner } > share

    private fun open(opening: Opening) {
        startAttempt(opening)
        // A full TUN can drop an app's reset. If the server has ended too, the flow would stay for ever, so such apps
        // are probed. Doing that only when a connection opens costs an idle device no wake-up.
        if (loop.now - probedAt < PROBE_INTERVAL) return
        probedAt = loop.now
        for (entry in all) if (entry is TcpFlow && entry.serverHasEnded) entry.probe()
    }

    private fun startAttempt(opening: Opening) {
        val earlierFailure = recentEnds.find(lookUpKey, segment.sequence + 1)
        if (earlierFailure > 0) return reject(lookUpKey, segment.sequence, earlierFailure)
        if (context.leadsNowhere(lookUpKey.destination)) return reject(lookUpKey, segment.sequence, Errno.ECONNREFUSED)
        val key = FlowKey(lookUpKey.app.copy(), lookUpKey.destination.copy())
        if (hasRoom && TcpAttempt(key, opening, this).start()) return
        // A connection that the app ended just before this SYN keeps its place until it is served.
        endDrain()
        if (hasRoom) freeDescriptors()
        if (hasRoom && TcpAttempt(key, opening, this).start()) return
        context.countRefusal()
        reject(key, segment.sequence, Errno.ECONNREFUSED)
    }

    /** Makes the app's connect fail with [errno]. */
    fun reject(key: FlowKey, sequence: SequenceNumber, errno: Int) {
        when (errno) {
            Errno.ECONNREFUSED -> sendBare(key, SequenceNumber.ZERO, sequence + 1, RST or ACK)

            // The app gets no answer, and times out as the relay did.
            Errno.ETIMEDOUT -> return

            else -> context.tun.rejectSyn(IcmpError.causing(errno, key.app.isIpv6), key.app, key.destination, sequence)
        }
    }

    /** Answers a segment that belongs to no connection, as the state CLOSED does (RFC 9293, 3.10.7.1). */
    private fun answerStray() = when {
        segment.has(RST) -> Unit

        !segment.has(ACK) -> sendBare(lookUpKey, SequenceNumber.ZERO, segment.end, RST or ACK)

        recentEnds.find(lookUpKey, segment.acknowledgement) != 0 ->
            sendBare(lookUpKey, segment.acknowledgement, SequenceNumber.ZERO, RST)

        // The connection ended in good order, and the app repeats its last bytes or its FIN.
        segment.end != segment.sequence -> sendBare(lookUpKey, segment.acknowledgement, segment.end, ACK)

        else -> Unit
    }

    private fun sendBare(key: FlowKey, sequence: SequenceNumber, acknowledgement: SequenceNumber, flags: Int) {
        workspace.slices.clear()
        val header = workspace.header.set(sequence, acknowledgement, flags, 0)
        context.tun.segment(key.destination, key.app, header, workspace.slices)
    }

    fun add(entry: TcpEntry) {
        byKey[entry.key] = entry
        all.add(entry)
    }

    /** Frees the entry's addresses for another connection. */
    fun detach(entry: TcpEntry) {
        byKey.remove(entry.key, entry)
    }

    fun remove(entry: TcpEntry) {
        detach(entry)
        all.remove(entry)
        loop.timers.set(entry, NEVER)
    }

    /** Schedules the return of a burst's memory to the system. Call it whenever a flow may have freed chunks. */
    fun afterRelease() {
        if (pool.used == 0 && pool.peak > UNTRIMMED_CHUNKS) loop.timers.set(trimmer, loop.now + TRIM_DELAY)
    }

    fun resetPathsOutside(localAddresses: Set<Endpoint>) {
        val local = Endpoint()
        for (entry in all.toList()) {
            if (entry.fd < 0 || !context.kernel.localAddress(entry.fd, local)) continue
            local.port = 0
            if (!local.isThisHost && local !in localAddresses) entry.abort()
        }
    }

    /**
     * Checks that each app is still there. A reset that was lost with the last TUN would leave an idle flow for ever.
     */
    fun probeApps() = all.forEach { (it as? TcpFlow)?.probe() }

    fun uploads() = all.mapNotNull { (it as? TcpFlow)?.upload() }

    fun close() {
        for (entry in all.toList()) {
            if (entry is TcpAttempt) entry.onSuperseded() else entry.abort()
        }
    }

    companion object {
        const val MEMORY = 32 shl 20
        const val POOL_RETRY_DELAY = 5 * MILLISECOND
        private const val UNTRIMMED_CHUNKS = (2 shl 20) / CHUNK_SIZE
        private const val PROBE_INTERVAL = 5 * SECOND
        private const val TRIM_DELAY = SECOND
    }
}
