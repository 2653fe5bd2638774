package org.pingless.linux.cli

import com.github.ajalt.clikt.core.CliktError
import com.github.ajalt.clikt.core.ProgramResult
import com.github.ajalt.clikt.core.context
import com.github.ajalt.clikt.parameters.options.check
import com.github.ajalt.clikt.parameters.options.option
import com.github.ajalt.clikt.parameters.types.int
import com.github.ajalt.clikt.parameters.types.restrictTo
import org.pingless.linux.budget.BudgetCheck
import org.pingless.linux.budget.readBudget
import org.pingless.linux.host.Mtu
import org.pingless.linux.host.NetworkWatch
import org.pingless.linux.run.HostFiles
import org.pingless.linux.run.Invocation
import org.pingless.linux.run.Measuring
import org.pingless.linux.run.NetworkNamer
import org.pingless.linux.run.RelayedRun
import org.pingless.linux.run.RunFailure
import org.pingless.linux.run.checkRunnable
import org.pingless.linux.run.checkTunAccess
import org.pingless.linux.state.LinuxClock
import org.pingless.measure.FlowProgress
import org.pingless.measure.Measurement
import org.pingless.measure.MeasurementSink
import org.pingless.schema.Session
import org.pingless.store.LabelledRun
import org.pingless.store.RecordWriter
import java.io.IOException

internal class RunCommand(private val terminal: Terminal) :
    AgentCommand("run", "Runs a command, and times the connections and DNS queries of it and its children.") {
    private val jsonl by option("--jsonl", metavar = "FILE", help = "Also write each record to FILE, as a line of JSON")
    private val label by option("--label", metavar = "NAME", help = "Mark this run, for `stats --label` and `compare`")
        .check("it must have 1 to $MAX_LABEL_LENGTH characters") { it.isNotBlank() && it.length <= MAX_LABEL_LENGTH }
    private val budget by option(
        "--budget",
        metavar = "FILE",
        help = "End with status $OVER_BUDGET_STATUS unless the limits in this TOML file are met",
    )
    private val flows by option(
        "--flows",
        metavar = "FILE",
        help = "Write each flow's bytes and speed to FILE, as a line of JSON",
    )
    private val mtu by option("--mtu", metavar = "N", help = "The MTU of the command's link (default: the host's)")
        .int().restrictTo(Mtu.RANGE)
    private val dns by dnsOption()
    private val command by commandArgument()

    private val summary = RunSummary()
    private var budgetCheck: BudgetCheck? = null
    private var recordLines: JsonLinesFile? = null
    private var flowLines: JsonLinesFile? = null

    init {
        context { allowInterspersedArgs = false }
    }

    override fun execute() {
        val status = try {
            budgetCheck = budget?.let { BudgetCheck(readBudget(it)) }
            checkRunnable(command[0])
            checkTunAccess()
            recordLines = jsonl?.let { JsonLinesFile(it, terminal::complain) }
            flowLines = flows?.let { JsonLinesFile(it, terminal::complain) }
            NetworkWatch().use { network -> HostFiles(dns).use { measure(network, it) } }
        } catch (failure: RunFailure) {
            throw CliktError(failure.message, statusCode = failure.status)
        } catch (failure: IOException) {
            throw CliktError("cannot write ${failure.message}", statusCode = RunFailure.STATUS)
        } finally {
            recordLines?.close()
            flowLines?.close()
        }
        throw ProgramResult(budgetCheck?.let { terminal.report(it, status) } ?: status)
    }

    private fun measure(network: NetworkWatch, files: HostFiles): Int {
        val namer = NetworkNamer { key, route -> state.withParticipant { it.identifyNetwork(key, route) != null } }
        val writer = RecordWriter(
            openStore = state::openStore,
            clock = LinuxClock,
            network = network.current.session(),
            onRecord = {
                summary.add(it)
                recordLines?.write(it.toJsonLine())
                namer.onRecord()
            },
            onFailure = { terminal.complain(explain(it, state)) },
            networkKey = namer.arrive(network.current),
            run = label?.let(::LabelledRun),
            onFlow = { flowLines?.write(it.toJsonLine()) },
        )
        val sink = object : MeasurementSink {
            override fun add(measurement: Measurement) {
                writer.submit(measurement)
                budgetCheck?.add(measurement)
            }

            override fun dropped(count: Int) {
                writer.countDropped(count.toLong())
                budgetCheck?.apply { missed += count }
            }

            override fun carried(progress: FlowProgress) = writer.submit(progress)
        }
        val onNewSession = { session: Session -> writer.changeNetwork(session, namer.arrive(network.current)) }
        val status = namer.use {
            writer.use {
                RelayedRun(mtu?.let { Mtu(it, it) }, files, network, terminal::complain) { device ->
                    Measuring(device, network.current, sink, onNewSession)
                }.execute(Invocation.lastArguments(command.size))
            }
        }
        terminal.err.println(summary.render())
        if (writer.lostRecords > 0) terminal.complain("records that were not stored: ${writer.lostRecords}")
        return status
    }
}
