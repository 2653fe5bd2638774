package org.pingless.linux.cli

import com.github.ajalt.clikt.core.CliktError
import com.github.ajalt.clikt.core.Context
import com.github.ajalt.clikt.core.CoreNoOpCliktCommand
import com.github.ajalt.clikt.core.PrintHelpMessage
import com.github.ajalt.clikt.core.UsageError
import com.github.ajalt.clikt.core.context
import com.github.ajalt.clikt.core.parse
import com.github.ajalt.clikt.core.subcommands
import com.github.ajalt.clikt.output.ParameterFormatter
import com.github.ajalt.clikt.parameters.options.versionOption
import org.pingless.linux.state.AGENT_VERSION
import kotlin.system.exitProcess

private fun commands(terminal: Terminal) = listOf(
    RunCommand(terminal),
    InspectCommand(terminal),
    JoinCommand(terminal),
    UploadCommand(terminal),
    StatusCommand(terminal),
    StatsCommand(terminal),
    CompareCommand(terminal),
    LeaveCommand(terminal),
)

private class Agent : CoreNoOpCliktCommand("pingless-agent") {
    init {
        versionOption(AGENT_VERSION, message = { "pingless-agent $it" })
        // An argument such as curl's @file belongs to the command being measured.
        context { readArgumentFile = null }
    }

    override fun help(context: Context) = "Measures the latency that programs get, from their own traffic."
}

fun main(arguments: Array<String>) {
    exitProcess(execute(arguments.asList(), Terminal()))
}

/** Runs a command line, and returns the exit status: 1 for a failure, 2 for wrong usage. */
internal fun execute(arguments: List<String>, terminal: Terminal): Int {
    val agent = Agent().subcommands(commands(terminal))
    try {
        agent.parse(arguments)
        return 0
    } catch (error: UsageError) {
        val context = error.context ?: agent.currentContext
        val cause = error.formatMessage(context.localization, ParameterFormatter.Plain).lines().joinToString("; ")
        terminal.complain("$cause (see ${context.commandNameWithParents().joinToString(" ")} --help)")
        return 2
    } catch (stop: CliktError) {
        val text = agent.getFormattedHelp(stop)
        if (stop is PrintHelpMessage && stop.error) {
            terminal.err.println(text)
            return 2
        }
        if (text != null && stop.printError) terminal.complain(text) else text?.let(terminal.out::println)
        return stop.statusCode
    }
}
