package org.pingless.linux.cli

import com.github.ajalt.clikt.core.CliktError
import com.github.ajalt.clikt.parameters.arguments.argument
import com.github.ajalt.clikt.parameters.options.flag
import com.github.ajalt.clikt.parameters.options.option
import org.pingless.schema.GetStudyResponse
import org.pingless.study.JoinLink
import org.pingless.study.Membership
import org.pingless.study.Participant
import org.pingless.study.Reason
import org.pingless.study.StudyException

internal class JoinCommand(private val terminal: Terminal) :
    AgentCommand("join", "Show a study's consent text and join it.") {
    private val url by argument("URL", help = "The study's link, in quotes: 'pingless://join?grpc=...&web=...'")
    private val yes by option("--yes", help = "Consent without being asked").flag()

    override fun execute() {
        val link = JoinLink.parse(url)
        state.withParticipant { participant ->
            val study = participant.describe(link)
            val earlier = participant.membership?.takeIf { it.isConfirmed && isStillIn(participant, it, link, study) }
            if (earlier != null) {
                report("This device has already joined ${study.name}.", earlier)
            } else {
                askConsent(link, study)
                val joined = join(participant, link, study)
                report("Joined ${study.name}. `pingless-agent upload` sends what is measured from now on.", joined)
            }
        }
    }

    /** Asks the server, which may have lost the device or been given its withdrawal code. */
    private fun isStillIn(participant: Participant, known: Membership, link: JoinLink, study: GetStudyResponse) = try {
        known.consentVersion == study.consent_version && participant.join(link, study).isConfirmed
    } catch (failure: StudyException) {
        if (failure.reason != Reason.WITHDRAWN) throw failure
        false
    }

    private fun askConsent(link: JoinLink, study: GetStudyResponse) {
        val heading = listOf(
            "Study" to study.name,
            "Run by" to study.institution,
            "Contact" to study.contact,
            "Server" to link.grpc.toString(),
        ).filter { it.second.isNotEmpty() }.map { (label, value) -> "$label: $value" }
        // Indented, so that the study's words cannot pass for the agent's.
        val consent = study.consent_text.trim().replace("\t", "    ").lines().map { "  $it".trimEnd() }
        (heading + "" + consent + "").forEach { terminal.out.println(it.inert()) }
        if (link.isTrial) {
            terminal.out.println("This is a trial without TLS: others on the network can read what is uploaded.")
        }
        if (!yes && !terminal.confirm("Join this study?")) {
            throw CliktError("not joined, as no consent was given; answer yes at a terminal, or pass --yes")
        }
    }

    private fun join(participant: Participant, link: JoinLink, study: GetStudyResponse): Membership = try {
        participant.join(link, study)
    } catch (failure: StudyException) {
        val kept = participant.membership ?: throw failure
        when {
            failure.reason == Reason.WITHDRAWN -> {
                participant.forget()
                join(participant, link, study)
            }

            kept.isConfirmed -> throw failure

            else -> throw CliktError(
                "${explain(failure, state)}; it may have enrolled this device, so run `join` again or `leave` " +
                    "(the withdrawal code is ${kept.withdrawalCode})",
            )
        }
    }

    private fun report(news: String, membership: Membership) {
        terminal.out.println(news.inert())
        terminal.out.println("Withdrawal code: ${membership.withdrawalCode}")
        terminal.out.println("Keep it: with it the study can delete this device's data, even if the device is lost.")
    }
}
