package org.pingless.linux.cli

import com.github.ajalt.clikt.core.CliktError
import com.github.ajalt.clikt.core.Context
import com.github.ajalt.clikt.core.CoreCliktCommand
import com.github.ajalt.clikt.parameters.options.convert
import com.github.ajalt.clikt.parameters.options.defaultLazy
import com.github.ajalt.clikt.parameters.options.option
import org.pingless.linux.state.StateFolder
import org.pingless.store.AgentException
import java.nio.file.Path

/** A subcommand. It fails by throwing a [CliktError], whose message becomes one line on standard error. */
internal abstract class AgentCommand(name: String, private val summary: String) : CoreCliktCommand(name) {
    protected val state: StateFolder by option(
        "--state",
        metavar = "DIR",
        help = "Where the key and the records are kept (default: \$XDG_STATE_HOME/pingless-agent)",
    ).convert { StateFolder(Path.of(it.ifEmpty { fail("it is empty") })) }.defaultLazy { StateFolder.default() }

    protected abstract fun execute()

    final override fun help(context: Context) = summary

    final override fun run() = try {
        execute()
    } catch (failure: AgentException) {
        throw CliktError(explain(failure, state))
    }
}
