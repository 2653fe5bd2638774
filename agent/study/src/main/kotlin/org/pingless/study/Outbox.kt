package org.pingless.study

import org.pingless.schema.Batch
import org.pingless.schema.UploadResponse
import org.pingless.study.sql.Database
import org.pingless.study.sql.Frozen
import org.pingless.study.sql.Member
import org.pingless.study.sql.Sent

/**
 * The batches of the membership whose key is [keyAlias]. Each step is one transaction, so any number of
 * processes may upload at once and any may die between steps: all send the same bytes under the same number.
 */
internal class Outbox(private val store: Store, private val keyAlias: String, private val agentVersion: String) {
    fun waitingRecords(): Long = store.read { member(keyAlias).waiting_records }

    /** What [beginSending] would give. It stores nothing. */
    fun preview(): NextUpload? = step { member ->
        val frozen = frozenQueries.current().executeAsOneOrNull()?.let { Batch.ADAPTER.decode(it.batch) }
        (frozen ?: nextBatch(member)?.batch)?.let { NextUpload(it, member.waiting_records) }
    }

    /** The batch to send now, or null when nothing waits or the next would take more than [maxBytes]. */
    fun beginSending(maxBytes: Long = Long.MAX_VALUE): Frozen? = step { member ->
        val current = frozenQueries.current()
        val frozen = current.executeAsOneOrNull()
        val draft = if (frozen == null) nextBatch(member) ?: return@step null else null
        val bytes = frozen?.batch ?: checkNotNull(draft).batch.encode()
        if (networkSize(bytes) > maxBytes) return@step null
        draft?.take?.invoke()
        current.executeAsOne().also { frozenQueries.addSendings(1, it.number) }
    }

    /** Notes that a sending certainly stored nothing. */
    fun cancelSending(batch: Frozen) {
        step { frozenQueries.addSendings(-1, batch.number) }
    }

    /**
     * Marks [batch] as sent, unless [answer] shows that the server holds some other batch under its number:
     * it has numbers never given out here, or it calls a first sending a repeat.
     */
    fun acknowledge(batch: Frozen, answer: UploadResponse, timeMs: Long): Boolean = step { member ->
        val current = frozenQueries.current().executeAsOneOrNull()
        if (current?.number != batch.number) return@step true // Another process got there first.
        val calledRepeat = batch.record_count > 0 && answer.stored_records == 0 && answer.rejected_records == 0
        val stored = answer.highest_batch <= member.last_batch && !(calledRepeat && current.sendings == 1L)
        if (stored) {
            frozenQueries.clear()
            sentQueries.add(Sent(batch.number, timeMs, batch.record_count, answer.leftOut, networkSize(batch.batch)))
            sentQueries.trim()
            memberQueries.addUploaded(batch.record_count, timeMs)
            stopWaitingFor(batch.record_count)
            memberQueries.setHalted(null)
            clearFailure()
        } else {
            frozenQueries.addSendings(-1, batch.number)
        }
        stored
    }

    /** Moves [batch] and all later numbers past those that another copy of this store has used. */
    fun renumber(batch: Frozen, highestOnServer: Long) = step { member ->
        val current = frozenQueries.current().executeAsOneOrNull()?.takeIf { it.number == batch.number } ?: return@step
        val number = highestOnServer + 1
        val shift = mostSessionsIn(number)
        fun shifted(bytes: ByteArray) =
            Batch.ADAPTER.decode(bytes).run { copy(sessions = sessions.map { it.copy(id = it.id + shift) }) }
        frozenQueries.clear()
        frozenQueries.add(
            number,
            batch.record_count,
            shifted(batch.batch).copy(number = number).encode(),
            current.set_aside_ms,
        )
        fun backlogAfter(id: Long) = backlogQueries.next(id).executeAsOneOrNull()
        generateSequence(backlogAfter(0)) { backlogAfter(it.id) }
            .forEach { backlogQueries.setBatch(shifted(it.batch).encode(), it.id) }
        sessionQueries.clearNumbers()
        memberQueries.advance(member.last_record, member.last_session + shift)
        memberQueries.setLastBatch(number, member.dropped_records)
    }

    private fun <T> step(body: Database.(Member) -> T): T = store.write { body(member(keyAlias)) }

    /** Taking it gives it its number for good. A batch may hold nothing but the count of lost records. */
    private fun Database.nextBatch(member: Member): Draft? {
        val draft = draftFromBacklog(member) ?: draft(member)
        if (draft == null && member.dropped_records == 0L) return null
        val batch = (draft?.batch ?: BatchBuilder().build())
            .copy(
                number = member.last_batch + 1,
                agent_version = agentVersion,
                dropped_records = member.dropped_records,
            )
        return Draft(batch) {
            draft?.take?.invoke()
            frozenQueries.add(batch.number, batch.record_count.toLong(), batch.encode(), draft?.setAsideMs)
            memberQueries.setLastBatch(batch.number, 0)
        }
    }
}

/** A server older than `batch_rejected_records` tells only of this call. */
internal val UploadResponse.leftOut: Long get() = maxOf(rejected_records, batch_rejected_records).toLong()
