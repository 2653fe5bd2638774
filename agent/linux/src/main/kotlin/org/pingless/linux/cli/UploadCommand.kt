package org.pingless.linux.cli

import com.github.ajalt.clikt.core.CliktError
import com.github.ajalt.clikt.parameters.options.flag
import com.github.ajalt.clikt.parameters.options.option
import org.pingless.store.AgentException
import org.pingless.study.StudyReason
import org.pingless.study.UploadProgress

internal class UploadCommand(private val terminal: Terminal) :
    AgentCommand("upload", "Send the waiting records to the study.") {
    private val renumber by option(
        "--renumber",
        help = "Send although another copy of the state folder has uploaded; records may be stored twice",
    ).flag()
    private val dryRun by option(
        "--dry-run",
        help = "Send nothing, and print the next batch's records as the study would get them, as lines of JSON",
    ).flag()

    override fun execute() = if (dryRun) preview() else upload()

    private fun preview() = state.withParticipant { participant ->
        participant.membership ?: throw AgentException(StudyReason.NOT_JOINED)
        val next = participant.nextUpload()
        next?.records?.forEachIndexed { row, record -> terminal.out.println(record.toJsonLine(next.sessionOf(row))) }
        terminal.err.println("Shown: ${next?.records?.size ?: 0} of ${records(next?.waitingRecords ?: 0)} waiting.")
    }

    private fun upload() {
        var progress = UploadProgress()
        val result = try {
            state.withParticipant { participant ->
                participant.upload(renumber) {
                    progress = it
                    terminal.showProgress("Uploading: ${it.sentRecords} of ${it.sentRecords + it.waitingRecords}")
                }
            }
        } catch (failure: AgentException) {
            if (progress.waitingRecords == 0L) throw failure
            throw CliktError("${explain(failure, state)}; kept ${records(progress.waitingRecords)}")
        } finally {
            terminal.clearProgress()
        }
        terminal.out.println(
            if (result.sentRecords == 0L) "No records were waiting." else "Uploaded ${records(result.sentRecords)}.",
        )
        if (result.rejectedRecords > 0) {
            throw CliktError("the server left out ${records(result.rejectedRecords)} with an impossible value")
        }
    }
}

internal fun records(count: Long) = if (count == 1L) "1 record" else "$count records"
