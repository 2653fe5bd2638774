"""The commands with which an ISP's engineers can see a finding for themselves."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

from pingless.diagnosis import Finding
from pingless.reports.document import Section
from pingless.reports.views import View

# Someone will paste the command into a shell, and a device chose the name. Only a plain host name gets in.
_HOST = re.compile(r"([a-z0-9][a-z0-9-]{0,62}\.){1,8}[a-z][a-z0-9-]{0,62}", re.ASCII)
_PLACEHOLDER = "www.example.com"


def reproduction(findings: Sequence[Finding], destinations: pd.DataFrame, main: View) -> Section:
    """The section of shell commands. `destinations` has domains and addresses, the most used first."""
    if main.kind == "ping":
        return _pings(findings, destinations)
    usable = destinations[[isinstance(name, str) and bool(_HOST.fullmatch(name)) for name in destinations["domain"]]]
    commands = []
    for names, cause in [(each.names, each.cause) for each in findings] or [({}, "isp")]:
        fitting = _fitting(usable, names)
        # A blocked name has no times, so it is not among the destinations.
        named = str(names["domain"]) if _HOST.fullmatch(str(names.get("domain"))) else _PLACEHOLDER
        host, address = fitting.iloc[0][["domain", "ip"]] if len(fitting) else (named, None)
        if host == _PLACEHOLDER:
            commands.append(f"# The study can name no such web server. Put one in place of {_PLACEHOLDER}.")
        if "load" in names:
            commands.append(_under_load(host, str(names.get("load_direction", "download"))))
            continue
        if cause != "resolver":
            commands.append(_connects(host, None if pd.isna(address) else address, main.metric, names))
        if cause != "peering":
            commands.append(_look_ups(host))
    return _section(commands)


def _section(commands: Sequence[str]) -> Section:
    text = (
        "Run these on a subscriber's line, and on another ISP's in the same place, at the hours that a finding names."
        " Compare the medians, the slowest times and the failures."
    )
    text += " curl's times are in seconds." * any("curl -" in each for each in commands)
    return Section("reproduce", "To reproduce it", text, command="\n\n".join(dict.fromkeys(commands)))


def _fitting(destinations: pd.DataFrame, names: Mapping[str, object]) -> pd.DataFrame:
    for name in names.keys() & {"hosting", "domain", "ip_version"}:
        destinations = destinations[destinations[name].isin([names[name]])]
    return destinations


def _pings(findings: Sequence[Finding], destinations: pd.DataFrame) -> Section:
    addressed = destinations.dropna(subset="ip")
    commands = []
    for names in [each.names for each in findings] or [{}]:
        target = next(iter(_fitting(addressed, names)["ip"]), _PLACEHOLDER)
        note = f"# The study can name no such target. Put one in place of {target}.\n" * (target == _PLACEHOLDER)
        commands.append(f"{note}ping -c 20 {target}\nmtr --report {target}")
    return _section(commands)


def _under_load(host: str, direction: str) -> str:
    return f"# On an idle line, and again during a large {direction}: the rise is the queue\nping -c 20 {host}"


def _look_ups(host: str) -> str:
    return (
        "# The line's own resolver: its answer and its time\n"
        "for i in $(seq 20); do\n"
        f"  dig {host} | grep -E 'status:|timed out|Query time'\n"
        "done"
    )


def _connects(host: str, address: str | None, metric: str, names: Mapping[str, object]) -> str:
    version = f" -{names['ip_version']}" if "ip_version" in names else ""
    protocol, probes = (" --http3-only", "--udp") if names.get("kind") == "quic" else ("", "--tcp")
    if names.get("kind") == "stun":
        return f"# Where UDP to the STUN port stops\nmtr --report{version} --udp --port 3478 {address or host}"
    pinned = f"    --resolve '{host}:443:{f'[{address}]' if ':' in address else address}' \\\n" if address else ""
    ends = "connect %{time_connect} tls %{time_appconnect}" if metric != "rtt" else "connect %{time_connect}"
    return (
        "# The connect, counted from the end of the look-up, and then each hop on its way\n"
        "for i in $(seq 20); do\n"
        f"  curl -sSI{version}{protocol} -m 10 -o /dev/null \\\n"
        f"    -w 'look-up %{{time_namelookup}} {ends}\\n' \\\n"
        f"{pinned}    https://{host}/\n"
        "done\n"
        f"mtr --report{version} {probes} --port 443 {address or host}"
    )
