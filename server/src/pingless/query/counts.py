"""What a summary counts beside its times: outcomes, and what each flag excluded or marked."""

from pingless.v1 import record_pb2 as record

# An app that gave up first is no failure of the network.
FAILURES = ("refused", "timeout", "unreachable", "nxdomain", "servfail")

EXCLUDING = {
    "ambiguous": record.FLAG_AMBIGUOUS,
    "network_changed": record.FLAG_NETWORK_CHANGED,
    "slept": record.FLAG_SLEPT,
}

# No record has this bit. It joins the others in `excluded_by` where a proxy answered the SYN.
PROXIED = 1 << 30
EXCLUSIONS = EXCLUDING | {"proxy": PROXIED}

MARKING = {
    "retransmitted": record.FLAG_RETRANSMITTED,
    "radio_wake_up": record.FLAG_RADIO_WAKE_UP,
    "hello_retry": record.FLAG_HELLO_RETRY,
    "early_data_offered": record.FLAG_EARLY_DATA_OFFERED,
    "quic_retry": record.FLAG_QUIC_RETRY,
    "quic_version_negotiation": record.FLAG_QUIC_VERSION_NEGOTIATION,
}

# Each count's SQL, over the rows of `sampling.samples`. None may hold for an attempt that is `ok`, has no flag
# and is not excluded.
CONDITIONS = {
    "failures": f"outcome IN ({', '.join(map(repr, FAILURES))})",
    **{outcome: f"outcome = '{outcome}'" for outcome in (*FAILURES, "aborted")},
    "excluded": "excluded_by <> 0",
    **{f"excluded_{name}": f"excluded_by & {bit} <> 0" for name, bit in EXCLUDING.items()},
    **{f"marked_{name}": f"flags & {bit} <> 0 AND sample_ms IS NOT NULL" for name, bit in MARKING.items()},
    # Last, so that the older counts keep their places in a CSV.
    "excluded_proxy": f"excluded_by & {PROXIED} <> 0",
}

COUNTS = list(CONDITIONS)
