"""The agent's privacy filter once more, for agents that are older than the study's rules, faulty or altered.

These rules say which privacy classes are shown, and schema/fields.toml says which fields each class has.
schema/cases/privacy.toml holds the agent to the same rules.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from pingless.ingest.columns import Mask, Records, holds
from pingless.record.addresses import is_documentation, is_lan, is_shared, unwrapped
from pingless.record.fields import Privacy
from pingless.record.names import TEXT_CHARACTERS, covering_domain
from pingless.v1 import record_pb2 as record
from pingless.v1.batch_pb2 import Batch

_LOCAL_SUFFIXES = (
    ".arpa", ".corp", ".fritz.box", ".home", ".internal", ".intranet", ".lan", ".local", ".localdomain", ".localhost",
    ".onion", ".private",
)  # fmt: skip
# Systems give out passing ports from here up, and a call listens on one. Servers' customary ports lie below.
_FIRST_PEER_PORT = 10_000


class Disclosure(NamedTuple):
    # The records that should have stayed on the device.
    stays: Mask
    # For each class that can be withheld, the records whose fields of that class a study may see.
    shows: dict[Privacy, Mask]


def judge(records: Records, batch: Batch, addresses: Sequence[bytes], domains: Collection[str]) -> Disclosure:
    """Says what a study may see of each record, and corrects a resolver's scope where its address contradicts it.

    `addresses` is the batch's table, with an empty entry for any that names no host.
    """
    # A longer name is rejected anyway, and would be slow to match.
    names = [name[-TEXT_CHARACTERS:].lower().rstrip(".") for name in batch.strings]
    hosts = list(map(unwrapped, addresses))
    address, domain, scope = records["address"], records["domain"], records["resolver_scope"]
    is_dns = records["kind"] == record.KIND_DNS
    # Of connections, only the handshake with an encrypted resolver has a scope.
    to_resolver = is_dns | (scope != 0)

    on_lan = holds(address, [host and is_lan(host) for host in hosts])
    not_public = on_lan | holds(address, map(is_shared, hosts))
    # Test networks put their servers on the link, at example addresses.
    on_link = records["flags"] & record.FLAG_ON_LINK != 0
    if on_link.any():
        on_link &= holds(address, [host and not is_documentation(host) for host in hosts])
    no_route = records["flags"] & record.FLAG_NO_ROUTE != 0
    stays = no_route | ((on_lan | on_link) & ~to_resolver) | holds(domain, map(_is_local, names))

    has_address = holds(address, map(bool, hosts))
    is_inside = (scope == record.RESOLVER_SCOPE_LINK) | (scope == record.RESOLVER_SCOPE_PRIVATE)
    scope[to_resolver & has_address & ~is_inside] = record.RESOLVER_SCOPE_PUBLIC
    scope[to_resolver & not_public & ~is_inside] = record.RESOLVER_SCOPE_PRIVATE

    is_traceable = holds(records["app"], (app.kind == record.OWNER_KIND_APP for app in batch.apps))
    shows_name = is_traceable & np.where(is_dns, records["outcome"] == record.OUTCOME_OK, ~not_public & ~to_resolver)
    # Only a name is proof that a server answered, and not the other person in a call.
    may_be_peer = (records["kind"] == record.KIND_STUN) | (~to_resolver & (records["port"] >= _FIRST_PEER_PORT))
    shows_name &= ~may_be_peer | holds(domain, map(bool, names))
    if domains:
        shows_name &= holds(domain, (bool(covering_domain(name, domains)) for name in names))
    is_chosen = records["flags"] & record.FLAG_NAMED_RESOLVER != 0
    shows_address = np.where(to_resolver, (scope == record.RESOLVER_SCOPE_PUBLIC) & ~is_chosen, shows_name)
    return Disclosure(stays, {Privacy.DESTINATION: shows_name, Privacy.ADDRESS: shows_address})


def _is_local(name: str) -> bool:
    """A name that ends in a number is an address in disguise."""
    _, dot, last = name.rpartition(".")
    return bool(name) and (not dot or last.isdigit() or f".{name}".endswith(_LOCAL_SUFFIXES))
