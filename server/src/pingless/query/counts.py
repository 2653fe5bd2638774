"""What a summary counts beside its times: outcomes, and what each flag excluded or marked."""

from pingless.record.labels import FLAGS

# An app that gave up first is no failure of the network. schema/cases/failures.toml holds the agent to the same rule.
FAILURES = ("refused", "timeout", "unreachable", "nxdomain", "servfail")
# Nor is silence, if the device may have missed the answer or never sent the question.
_EXCUSING = FLAGS["network_changed"] | FLAGS["slept"] | FLAGS["no_route"]
_INTERRUPTED = f"outcome IN ('timeout', 'unreachable') AND flags & {_EXCUSING} <> 0"

# An attempt that got an answer, and one whose first packet was sent again first. Imports may have only the long wait.
ANSWERED = "coalesce(outcome, 'ok') NOT IN ('timeout', 'unreachable', 'aborted')"
SENT_AGAIN = f"(flags & {FLAGS['retransmitted'] | FLAGS['ambiguous']} <> 0 OR wait_ms > rtt_ms + 900)"

EXCLUDING = {name: FLAGS[name] for name in ("ambiguous", "network_changed", "slept")}

# No record has these bits. They join the others in `excluded_by` where a proxy answered the SYN, and where the
# device's own traffic may have filled its link.
PROXIED, LOADED = 1 << 30, 1 << 29
EXCLUSIONS = EXCLUDING | {"proxy": PROXIED, "load": LOADED}

_MARKS = "retransmitted radio_wake_up hello_retry early_data_offered quic_retry quic_version_negotiation"
MARKING = {name: FLAGS[name] for name in (*_MARKS.split(), "inferred")}
_MARKED = {name: f"flags & {bit} <> 0 AND sample_ms IS NOT NULL" for name, bit in MARKING.items()}
# An encrypted look-up has a time, but hides whether its answer was an error and whether it was sent again.
INFERRED = f"flags & {FLAGS['inferred']} <> 0"

# Each count's SQL, over the rows of `sampling.samples`. None may hold for an attempt that is `ok`, has no flag
# and is not excluded. A new count goes last, so that the others keep their places in a CSV.
CONDITIONS = {
    "failures": f"outcome IN ({', '.join(map(repr, FAILURES))}) AND NOT ({_INTERRUPTED})",
    **{outcome: f"outcome = '{outcome}' AND NOT ({_INTERRUPTED})" for outcome in FAILURES},
    "aborted": "outcome = 'aborted'",
    "excluded": "excluded_by <> 0",
    **{f"excluded_{name}": f"excluded_by & {bit} <> 0" for name, bit in EXCLUDING.items()},
    **{f"marked_{name}": _MARKED[name] for name in _MARKS.split()},
    "excluded_proxy": f"excluded_by & {PROXIED} <> 0",
    "interrupted": _INTERRUPTED,
    "excluded_load": f"excluded_by & {LOADED} <> 0",
    "marked_inferred": _MARKED["inferred"],
}

COUNTS = list(CONDITIONS)
