"""Drops the facts that the study's consent text does not name. schema/cases/consent.toml holds the agent to this."""

from collections.abc import Collection

import numpy as np

from pingless.ingest.columns import Mask, Records
from pingless.v1 import record_pb2 as record

# schema/cases/goodput.toml holds the agent to the same steps.
GOODPUT_STEPS_KBPS = np.array([0, 1, *(first * 10**power for power in range(8) for first in (10, 25, 50))])


def limit_to(facts: Collection[str], records: Records) -> Mask:
    """Blanks in `records` what `facts` do not cover, and marks the records that are wholly such a fact."""
    is_transfer = records["kind"] == record.KIND_TRANSFER
    # An exact speed is no fact that any text names.
    step = GOODPUT_STEPS_KBPS.searchsorted(records["goodput_kbps"], "right") - 1
    records["goodput_kbps"] = GOODPUT_STEPS_KBPS[step] * is_transfer
    if "load" not in facts:
        records["load"][:] = 0
        records["load_direction"] *= is_transfer
    if "http_host" not in facts:
        has_other_source = records["domain_source"] != record.DOMAIN_SOURCE_HTTP_HOST
        records["domain"] *= has_other_source
        records["domain_source"] *= has_other_source
    whole_records = {
        "transfers": is_transfer,
        "stun": records["kind"] == record.KIND_STUN,
        "encrypted_dns": np.where(
            records["kind"] == record.KIND_DNS,
            records["flags"] & record.FLAG_DNS_OVER_TLS != 0,
            records["resolver_scope"] != 0,
        ),
    }
    unnamed: Mask = np.zeros_like(is_transfer)
    for fact in whole_records.keys() - facts:
        unnamed |= whole_records[fact]
    return unnamed
