package org.pingless.linux.cli

import com.github.ajalt.clikt.core.CliktError
import com.github.ajalt.clikt.parameters.options.flag
import com.github.ajalt.clikt.parameters.options.option
import org.pingless.study.Membership
import org.pingless.study.Participant
import org.pingless.study.Reason
import org.pingless.study.StudyException

internal class LeaveCommand(private val terminal: Terminal) :
    AgentCommand("leave", "Delete this device's data on the study's server, then here.") {
    private val yes by option("--yes", help = "Do not ask first").flag()
    private val forget by option(
        "--forget",
        help = "For a server that is gone: drop the key without telling it, and delete no records",
    ).flag()

    override fun execute() = state.withParticipant { participant ->
        val membership = participant.membership ?: throw StudyException(Reason.NOT_JOINED)
        if (forget) forget(participant, membership) else leave(participant, membership)
    }

    private fun leave(participant: Participant, membership: Membership) {
        ask("Leave ${membership.studyName}, and delete this device's records there and here?")
        try {
            participant.leave()
        } catch (failure: StudyException) {
            if (participant.membership == null) throw failure
            throw CliktError(
                "${explain(failure, state)}; nothing was deleted here, so try again or give the study " +
                    "the withdrawal code ${membership.withdrawalCode}",
            )
        }
        terminal.out.println("Left ${membership.studyName}. This device's records are deleted there and here.".inert())
    }

    private fun forget(participant: Participant, membership: Membership) {
        ask("Forget ${membership.studyName}, and leave what was uploaded on its server?")
        participant.forget()
        terminal.out.println("Forgot ${membership.studyName}. Only this code can now delete what it holds.".inert())
        terminal.out.println("Withdrawal code: ${membership.withdrawalCode}")
    }

    private fun ask(question: String) {
        if (!yes && !terminal.confirm(question)) {
            throw CliktError("nothing was changed; answer yes at a terminal, or pass --yes")
        }
    }
}
