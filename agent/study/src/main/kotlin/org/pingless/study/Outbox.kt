package org.pingless.study

import org.pingless.schema.Batch
import org.pingless.schema.UploadResponse
import org.pingless.study.sql.Database
import org.pingless.study.sql.Member
import org.pingless.study.sql.Sent

/** The batch that has its number, and that the server has yet to acknowledge. PendingBatch.sq explains the fields. */
internal class PendingBatch(
    val number: Long,
    val recordCount: Long,
    val encoded: ByteArray,
    val sendings: Long,
    val setAsideMs: Long?,
)

internal fun Database.pendingBatch(): PendingBatch? = pendingBatchQueries.current(::PendingBatch).executeAsOneOrNull()

/**
 * The batches of the membership whose key is [keyAlias]. Each step is one transaction, so any number of
 * processes may upload at once and any may die between steps: all send the same bytes under the same number.
 */
internal class Outbox(private val tables: StudyTables, private val keyAlias: String, private val agentVersion: String) {
    fun waitingRecords(): Long = tables.read { member(keyAlias).waiting_records }

    /** Shows the batch that [beginSending] would give, without changing the store. */
    fun preview(): NextUpload? = step { member ->
        val pending = pendingBatch()?.let { Batch.ADAPTER.decode(it.encoded) }
        (pending ?: nextBatch(member)?.batch)?.let { NextUpload(it, member.waiting_records) }
    }

    /** The batch to send now, or null when nothing waits or the next would take more than [maxBytes]. */
    fun beginSending(maxBytes: Long = Long.MAX_VALUE): PendingBatch? = step { member ->
        val pending = pendingBatch()
        val draft = if (pending == null) nextBatch(member) ?: return@step null else null
        val bytes = pending?.encoded ?: checkNotNull(draft).batch.packed()
        if (networkSize(bytes) > maxBytes) return@step null
        draft?.take?.invoke()
        checkNotNull(pendingBatch()).also { pendingBatchQueries.addSendings(1, it.number) }
    }

    /** Notes that a sending certainly stored nothing. */
    fun cancelSending(batch: PendingBatch) {
        step { pendingBatchQueries.addSendings(-1, batch.number) }
    }

    /**
     * Marks [batch] as sent and returns true, unless [answer] shows that a copy of this store has used its number. That
     * is so if the server has a higher number than this store ever gave out, or treats a first sending as a repeat.
     */
    fun acknowledge(batch: PendingBatch, answer: UploadResponse, timeMs: Long): Boolean = step { member ->
        val current = pendingBatch()
        if (current?.number != batch.number) return@step true // Another process got there first.
        val rejected = answer.rejected_records.toLong()
        val calledRepeat = answer.stored_records == 0 && rejected != batch.recordCount
        val stored = answer.highest_batch <= member.last_batch && !(calledRepeat && current.sendings == 1L)
        if (stored) {
            pendingBatchQueries.clear()
            sentQueries.add(Sent(batch.number, timeMs, batch.recordCount, rejected, networkSize(batch.encoded)))
            sentQueries.trim()
            memberQueries.addUploaded(batch.recordCount, timeMs)
            stopWaitingFor(batch.recordCount)
            memberQueries.setHalted(null)
            clearFailure()
        } else {
            pendingBatchQueries.addSendings(-1, batch.number)
        }
        stored
    }

    /** Moves [batch] and all later numbers past those that another copy of this store has used. */
    fun renumber(batch: PendingBatch, highestOnServer: Long) = step { member ->
        val current = pendingBatch()?.takeIf { it.number == batch.number } ?: return@step
        val number = highestOnServer + 1
        val shift = mostSessionsIn(number)
        fun shifted(bytes: ByteArray) =
            Batch.ADAPTER.decode(bytes).run { copy(sessions = sessions.map { it.copy(id = it.id + shift) }) }
        pendingBatchQueries.clear()
        pendingBatchQueries.add(
            number,
            batch.recordCount,
            shifted(batch.encoded).copy(number = number).encode(),
            current.setAsideMs,
        )
        fun backlogAfter(id: Long) = backlogQueries.next(id).executeAsOneOrNull()
        generateSequence(backlogAfter(0)) { backlogAfter(it.id) }
            .forEach { backlogQueries.setBatch(shifted(it.batch).encode(), it.id) }
        waitingQueries.clearSessionNumbers()
        memberQueries.advance(member.last_record, member.last_session + shift)
        memberQueries.setLastBatch(number, member.dropped_records)
    }

    private fun <T> step(body: Database.(Member) -> T): T = tables.write { body(member(keyAlias)) }

    /**
     * Drafts the next batch, whose number is fixed once it is taken. It may hold nothing but the count of lost records.
     */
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
            pendingBatchQueries.add(batch.number, batch.record_count.toLong(), batch.packed(), draft?.setAsideMs)
            memberQueries.setLastBatch(batch.number, 0)
        }
    }
}
