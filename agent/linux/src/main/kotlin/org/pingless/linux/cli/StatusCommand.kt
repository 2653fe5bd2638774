package org.pingless.linux.cli

import org.pingless.store.AgentException
import org.pingless.store.Reason
import org.pingless.study.Membership
import org.pingless.study.Standing
import org.pingless.study.StudyReason
import java.time.Instant

internal class StatusCommand(private val terminal: Terminal) :
    AgentCommand("status", "Show this device's study, and what has been uploaded. It makes no request.") {
    override fun execute() = state.withParticipant { participant ->
        val membership = participant.membership ?: return@withParticipant terminal.out.println("In no study.")
        val last = membership.lastUploadMs?.let { ", the last at ${Instant.ofEpochSecond(it / 1000)}" }.orEmpty()
        val lines = describeTerms(membership.link, membership.terms) + listOf(
            "Standing: ${standing(membership)}",
            "Uploaded: ${records(membership.uploadedRecords)}$last",
            "Waiting: ${records(participant.nextUpload()?.waitingRecords ?: 0)}",
            "Withdrawal code: ${membership.withdrawalCode}",
        )
        lines.forEach { terminal.out.println(it.inert()) }
    }

    private fun standing(membership: Membership) = when (membership.standing) {
        Standing.UNCONFIRMED -> explain(StudyReason.JOIN_UNCONFIRMED)
        Standing.ACTIVE -> membership.lastFailure?.let { "joined; the last upload failed: ${explain(it)}" } ?: "joined"
        Standing.CONSENT_CHANGED -> explain(StudyReason.CONSENT_CHANGED)
        Standing.ENDED -> explain(StudyReason.STUDY_ENDED)
        Standing.WITHDRAWN -> explain(StudyReason.WITHDRAWN)
    }

    private fun explain(reason: Reason) = explain(AgentException(reason), state)
}
