package org.pingless.linux.cli

import com.github.ajalt.clikt.core.CliktError
import com.github.ajalt.clikt.core.ProgramResult
import com.github.ajalt.clikt.core.context
import com.github.ajalt.clikt.parameters.options.convert
import com.github.ajalt.clikt.parameters.options.multiple
import com.github.ajalt.clikt.parameters.options.option
import org.pingless.inspect.Inspector
import org.pingless.inspect.findings.Findings
import org.pingless.inspect.http.HarFile
import org.pingless.inspect.scan.WatchedValue
import org.pingless.inspect.tls.Authority
import org.pingless.inspect.tls.keyStoreOf
import org.pingless.linux.host.HostNetwork
import org.pingless.linux.host.NetworkWatch
import org.pingless.linux.inspect.Inspecting
import org.pingless.linux.inspect.TrustFiles
import org.pingless.linux.inspect.hostValues
import org.pingless.linux.inspect.realRoots
import org.pingless.linux.inspect.useNativeTls
import org.pingless.linux.run.HostFiles
import org.pingless.linux.run.Invocation
import org.pingless.linux.run.RelayedRun
import org.pingless.linux.run.RunFailure
import org.pingless.linux.run.checkRunnable
import org.pingless.linux.run.checkTunAccess
import org.pingless.linux.state.AGENT_VERSION
import org.pingless.linux.state.PRIVATE_FILE
import java.io.File
import java.io.IOException
import java.nio.file.Files
import java.nio.file.Path
import java.security.cert.Certificate
import java.time.Duration

/** It opens neither the store nor a study, so nothing that it sees can be kept or uploaded. */
internal class InspectCommand(private val terminal: Terminal) :
    AgentCommand("inspect", "Runs a command, opens its TLS, and shows which private values it sends to whom.") {
    private val named by option("--watch", metavar = "NAME=VALUE", help = "Also look for VALUE, and call it NAME")
        .convert { text ->
            if ('=' !in text) fail("it must be NAME=VALUE")
            WatchedValue(text.substringBefore('='), text.substringAfter('='))
        }.multiple()
    private val leaks by option("--leaks", metavar = "FILE", help = "Write each leak to FILE, as a line of JSON")
    private val har by option("--har", metavar = "FILE", help = "Write all requests and answers to FILE, with content")
    private val only by option(
        "--only",
        metavar = "PROGRAM",
        help = "Open the TLS of this program alone (default: all)",
    )
        .multiple()
    private val dns by dnsOption()
    private val command by commandArgument()

    init {
        context { allowInterspersedArgs = false }
    }

    override fun execute() {
        val status = try {
            if (named.size > MAX_WATCHED) throw RunFailure("at most $MAX_WATCHED values can be watched")
            checkRunnable(command[0])
            checkTunAccess()
            val roots = realRoots()
            useNativeTls()
            leaks?.let { JsonLinesFile(it, terminal::complain) }.use { lines ->
                val findings = Findings { lines?.write(it.toJsonLine()) }
                har?.let(::openHar).use { inspect(roots, findings, it) }
            }
        } catch (failure: RunFailure) {
            throw CliktError(failure.message, statusCode = failure.status)
        } catch (failure: IOException) {
            throw CliktError("cannot write ${failure.message}", statusCode = RunFailure.STATUS)
        }
        har?.let { terminal.complain("warning: $it holds content, with passwords, cookies and the watched values") }
        throw ProgramResult(status)
    }

    private fun openHar(path: String): HarFile {
        runCatching { Files.createFile(Path.of(path), PRIVATE_FILE) }
        if (File(path).exists() && !File(path).isFile) throw IOException("$path (a HAR must be a regular file)")
        return HarFile(File(path), AGENT_VERSION) {
            terminal.complain("cannot write $path any further (${it.message})")
        }
    }

    private fun inspect(roots: Collection<Certificate>, findings: Findings, har: HarFile?): Int {
        val authority = Authority.create(Duration.ofDays(AUTHORITY_DAYS))
        val names = LinkedHashSet<String>()
        val valuesOn = { host: HostNetwork -> (named + hostValues(host)).onEach { names.add(it.name) } }
        val status = TrustFiles(authority, roots).use { trust ->
            NetworkWatch().use { network ->
                HostFiles(dns).use { files ->
                    RelayedRun(null, files, network, terminal::complain) { device ->
                        val inspector = Inspector(
                            valuesOn(network.current),
                            authority,
                            keyStoreOf(roots),
                            findings,
                            har,
                            appOf = { device.owners(listOf(it)).single()?.app?.name },
                            opensTls = { only.isEmpty() || it in only },
                        )
                        Inspecting(inspector, trust.variables, valuesOn)
                    }.execute(Invocation.lastArguments(command.size))
                }
            }
        }
        terminal.err.println(findings.report().render(names))
        return status
    }

    private companion object {
        const val AUTHORITY_DAYS = 30L
        const val MAX_WATCHED = 200
    }
}
