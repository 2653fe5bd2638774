package org.pingless.linux.cli

import com.github.ajalt.clikt.core.CliktError
import com.github.ajalt.clikt.core.UsageError
import com.github.ajalt.clikt.parameters.arguments.argument
import com.github.ajalt.clikt.parameters.arguments.optional
import com.github.ajalt.clikt.parameters.options.flag
import com.github.ajalt.clikt.parameters.options.option
import org.pingless.linux.state.readCertificates
import org.pingless.store.AgentException
import org.pingless.study.JoinLink
import org.pingless.study.Membership
import org.pingless.study.Participant
import org.pingless.study.Standing
import org.pingless.study.StudyReason
import org.pingless.study.Terms

internal class JoinCommand(private val terminal: Terminal) :
    AgentCommand("join", "Show a study's consent text and join it.") {
    private val url by argument(
        "URL",
        help = "The study's link, in quotes: 'pingless://join?grpc=...&web=...' (default: this device's study)",
    ).optional()
    private val yes by option("--yes", help = "Consent without being asked").flag()
    private val ca by option("--ca", metavar = "FILE", help = "Trust only these PEM certificates for this study")

    override fun execute() {
        val given = url?.let(JoinLink::parse)
        state.withParticipant { participant ->
            val known = given ?: participant.membership?.link ?: throw UsageError("missing argument URL")
            val link = ca?.let { known.trusting(readCertificates(it)) } ?: known
            val terms = participant.fetchTerms(link)
            if (terms.ended) throw AgentException(StudyReason.STUDY_ENDED)
            if (terms.invitation_required && link.invitationCode.isEmpty() && participant.membership == null) {
                throw AgentException(StudyReason.INVITATION_REFUSED)
            }
            val earlier = participant.membership?.takeIf { it.isConfirmed && isStillIn(participant, it, link, terms) }
            if (earlier != null) {
                report("This device has already joined ${terms.name}.", earlier)
            } else {
                val isChange = participant.membership?.standing == Standing.CONSENT_CHANGED
                if (isChange) terminal.out.println("The study's terms have changed. Uploads wait for your consent.\n")
                askConsent(link, terms)
                val joined = join(participant, link, terms)
                val sends = if (isChange) "what has been waiting" else "what is measured from now on"
                report("Joined ${terms.name}. `pingless-agent upload` sends $sends.", joined)
            }
        }
    }

    /** Checks that the server still has the device. It may have lost it, or been given its withdrawal code. */
    private fun isStillIn(participant: Participant, known: Membership, link: JoinLink, terms: Terms) = try {
        known.consentVersion == terms.consent_version && participant.join(link, terms).isConfirmed
    } catch (failure: AgentException) {
        if (failure.reason != StudyReason.WITHDRAWN) throw failure
        false
    }

    private fun askConsent(link: JoinLink, terms: Terms) {
        // Indented, so that the study's words cannot pass for the agent's.
        val consent = terms.consent_text.trim().replace("\t", "    ").lines().map { "  $it".trimEnd() }
        (describeTerms(link, terms) + "" + consent + "").forEach { terminal.out.println(it.inert()) }
        terminal.out.println("On each network, the agent asks the server to name the ISP, and uploads that as proof.")
        if (link.isTrial) {
            terminal.out.println("This is a trial without TLS: others on the network can read what is uploaded.")
        }
        if (!yes && !terminal.confirm("Join this study?")) {
            throw CliktError("not joined, as no consent was given; answer yes at a terminal, or pass --yes")
        }
    }

    private fun join(participant: Participant, link: JoinLink, terms: Terms): Membership = try {
        participant.join(link, terms)
    } catch (failure: AgentException) {
        val kept = participant.membership ?: throw failure
        when {
            failure.reason == StudyReason.WITHDRAWN -> {
                participant.forget()
                // The earlier link may have had the invitation code or the authorities.
                join(participant, link.completedBy(kept.link), terms)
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
