"""Measures curl, git and Python in the lab and prints their latency. Then it diagnoses a simulated study."""

import json
import shlex
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Callable
from pathlib import Path

from labnet.namespaces import Command
from labnet.programs import Agent, launcher
from labnet.study import study_server
from labnet.topology import LabError, Topology, load_topology

_FETCH_IN_PYTHON = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1]).read()"
_REPEATS = 3


def say(text: str = "") -> None:
    print(text, flush=True)


def step(name: str, command: Command) -> str:
    """Returns the output of a command that must succeed."""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120, check=False)
    if done.returncode != 0:
        raise LabError(f"{name} ended with status {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def workload(topology: Topology, folder: Path) -> str:
    """A shell script. Its programs take turns, since on a small machine they would make the lab itself late."""

    def url(path: str, file: str) -> str:
        return f"https://{topology[path].domain}/{file}"

    clone = f'"$(mktemp -d -p {shlex.quote(str(folder))})"'
    python = shlex.join([sys.executable, "-c", _FETCH_IN_PYTHON])
    jobs = [
        f"curl --fail --silent --show-error {url('near', 'small')}",
        f"curl --fail --silent --show-error {url('distant', 'small')}",
        f"git clone --quiet {url('mid', 'repository.git')} {clone}",
        f"{python} {url('near', 'small')}",
        f"{python} {url('far', 'small')}",
    ]
    return " && ".join(jobs * _REPEATS)


def beside(table: str, delay_ms: Callable[[str], int | None]) -> str:
    """Adds a column to a summary: the delay that was set for each row."""
    header, rule, *rows = table.splitlines()
    if not rows:
        raise LabError("the server's summary is empty")
    cells = [str(delay_ms(row) or "") for row in rows]
    lines = zip([header, rule, *rows], ["set_ms", "------", *cells], strict=True)
    return "\n".join(f"{line:{len(rule)}} | {cell:>6}" for line, cell in lines)


def demo(folder: Path) -> None:
    topology = load_topology()
    agent, data = Agent(folder / "device"), folder / "study"
    summary: Command = [launcher("pingless"), "summary", "--data", data]

    say("1. pingless serve: starting a study's server, with its own PostgreSQL and TimescaleDB")
    with study_server(data) as link:
        say(f"2. pingless-agent join {shlex.quote(link)}")
        step("joining", agent.command("join", link, "--yes"))
        say("3. pingless-agent run: curl, git and Python fetch from servers at known distances")
        step("measuring", agent.command("run", "--", "sh", "-c", workload(topology, folder)))
        say("4. pingless-agent upload")
        step("uploading", agent.command("upload"))
        say("5. pingless summary")
        connections = step("the summary", [*summary, "--by", "app,domain"])
        look_ups = step("the summary", [*summary, "--by", "app", "--kind", "dns"])

    say("\nLab traffic: real programs on a simulated network. set_ms is the round trip that the lab was set to.")
    say("\nTCP connections")
    delays_ms = {path.domain: path.rtt_ms for path in topology.paths.values()}
    say(beside(connections, lambda row: delays_ms.get(row.split()[1])))
    say("\nDNS look-ups")
    say(beside(look_ups, lambda _: topology["resolver"].rtt_ms))
    say("\nTo measure a command of your own on the real network (nothing is uploaded):")
    say(f"  {shlex.quote(str(launcher('pingless-agent')))} run -- curl -sI https://example.com")


def simulated_study(folder: Path) -> None:
    """It stays in `folder`, for the dashboards."""
    pingless, place, report = launcher("pingless"), ["--data", str(folder / "study")], folder / "report.pdf"
    say("\n6. pingless simulate, diagnose and report: a study of 600 invented devices, with planted faults")
    step("the simulation", [pingless, "simulate", "--rows", "60000", *place])
    findings = json.loads(step("the diagnosis", [pingless, "diagnose", "--format", "json", *place]))
    finding = next((each for each in findings if each["isp"] and each["symptom"] == "delay"), None)
    if finding is None:
        raise LabError("the diagnosis found no planted delay at any ISP")
    step("the report", [pingless, "report", "--isp", finding["isp"], "-o", report, *place])
    say(f"\nSynthetic data: simulated, not measured. One of {len(findings)} findings:")
    say(textwrap.fill(finding["sentence"], 110, initial_indent="  ", subsequent_indent="  "))
    say(f"Its report for that ISP: {report}")
    say("\nTo open the dashboards on this synthetic study:")
    say(f"  {shlex.join([str(pingless), 'dashboards', *place])}")


def main() -> None:
    try:
        with tempfile.TemporaryDirectory() as folder:
            demo(Path(folder))
        simulated_study(launcher("pingless").parents[1] / "demo")
    except (LabError, OSError, subprocess.SubprocessError) as error:
        sys.exit(f"demo: {error}")


if __name__ == "__main__":
    main()
