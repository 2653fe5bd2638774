package org.pingless.linux.cli

import com.github.ajalt.clikt.core.CliktError
import com.github.ajalt.clikt.parameters.options.flag
import com.github.ajalt.clikt.parameters.options.option
import org.pingless.store.AgentException
import org.pingless.store.StoreReason
import org.pingless.study.Membership
import org.pingless.study.Participant
import org.pingless.study.StudyReason

internal class LeaveCommand(private val terminal: Terminal) :
    AgentCommand("leave", "Delete this device's data on the study's server, then here.") {
    private val yes by option("--yes", help = "Do not ask first").flag()
    private val forget by option(
        "--forget",
        help = "For a server that is gone: drop the key without telling it, and delete no records",
    ).flag()

    override fun execute() = try {
        depart()
    } catch (failure: AgentException) {
        if (failure.reason != StoreReason.STORE_DAMAGED) throw failure
        departFromDamagedStore()
    }

    private fun depart() = state.withParticipant { participant ->
        val membership = participant.membership ?: throw AgentException(StudyReason.NOT_JOINED)
        if (forget) forget(participant, membership) else leave(participant, membership)
    }

    /**
     * Leaves by way of a new store, which takes the membership from its copy. Without a copy the study's address is
     * lost.
     */
    private fun departFromDamagedStore() {
        val hasCopy = state.membershipCopy.exists
        if (!hasCopy && !forget) {
            throw CliktError(
                "the store in ${state.path} is damaged, and with it the study's address; " +
                    "give the study the withdrawal code that `join` printed, and run `leave --forget`",
            )
        }
        ask("The store is damaged. ${if (forget) "Set it aside" else "Delete it"}, and go on with an empty one?")
        state.discardStore(isKept = forget)
        if (forget) say("The damaged store is now ${state.damagedStore}.")
        if (hasCopy) return depart()
        state.keys.deleteAll()
        say("Forgot the study. Only the withdrawal code that `join` printed can now delete what it holds.")
    }

    private fun leave(participant: Participant, membership: Membership) {
        ask("Leave ${membership.studyName}, and delete this device's records there and here?")
        try {
            participant.leave()
        } catch (failure: AgentException) {
            if (failure.reason == StoreReason.STORE_DAMAGED || participant.membership == null) throw failure
            throw CliktError(
                "${explain(failure, state)}; this device has not left, so try again or give the study " +
                    "the withdrawal code ${membership.withdrawalCode}",
            )
        }
        state.deleteDamagedStore()
        say("Left ${membership.studyName}. This device's records are deleted there and here.")
    }

    private fun forget(participant: Participant, membership: Membership) {
        ask("Forget ${membership.studyName}, and leave what was uploaded on its server?")
        participant.forget()
        say("Forgot ${membership.studyName}. Only this code can now delete what it holds.")
        say("Withdrawal code: ${membership.withdrawalCode}")
    }

    private fun say(news: String) = terminal.out.println(news.inert())

    private fun ask(question: String) {
        if (!yes && !terminal.confirm(question)) {
            throw CliktError("nothing was changed; answer yes at a terminal, or pass --yes")
        }
    }
}
