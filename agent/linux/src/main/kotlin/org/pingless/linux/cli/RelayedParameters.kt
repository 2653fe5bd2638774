package org.pingless.linux.cli

import com.github.ajalt.clikt.parameters.arguments.argument
import com.github.ajalt.clikt.parameters.arguments.multiple
import com.github.ajalt.clikt.parameters.options.convert
import com.github.ajalt.clikt.parameters.options.option
import org.pingless.linux.run.parseAddress

// The parameters that every subcommand takes which runs a command behind the relay.

internal fun AgentCommand.dnsOption() =
    option("--dns", metavar = "ADDRESS", help = "The command's resolver (default: the host's)")
        .convert { parseAddress(it) ?: fail("$it is not an IP address") }

internal fun AgentCommand.commandArgument() =
    argument("COMMAND", help = "The command and its arguments, after --").multiple(required = true)
