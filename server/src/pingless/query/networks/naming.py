"""The rule that sorts stored names into networks. It reads nothing, so it is the same for every engine.

Any device may be wrong or lying about its carrier code, and older rows have whatever ISP it claimed. Where claims
conflict, the first to be made by three witnesses wins, however many make another one later. Only a device that counts
towards findings is a witness.
"""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple, TypeVar

from pingless.errors import PinglessError

NOUNS = {"isp": "ISP", "hosting": "hosting network"}

_WITNESSES = 3
# What a network is called for want of a name.
_PLACEHOLDER = re.compile(r"AS\d+|Carrier \d+-\d+")
_ACCENTS = re.compile("[\u0300-\u036f]")

_T = TypeVar("_T")
_K = TypeVar("_K", bound=Hashable)
# The devices that make a claim, each with the Unix time at which it first did.
Devices = Mapping[int, float]


class Stored(NamedTuple):
    """A network as a row names it. An unknown part is 0 or an empty string."""

    asn: int
    name: str
    country: str

    def covers(self, other: "Stored") -> bool:
        """Whether `other` agrees with every part of this that is known."""
        return all(own == theirs for own, theirs in zip(self, other, strict=True) if own)


class Claim(NamedTuple):
    stored: Stored
    # The SIM's MCC and MNC. It is empty if the session was roaming.
    carrier_code: str
    devices: Devices
    # Those of the devices that are no witnesses.
    uncounted: frozenset[int] = frozenset()
    # Those that have this name by their carrier code alone.
    by_carrier_code: frozenset[int] = frozenset()


class Correction(NamedTuple):
    """The operator's merge or renaming: these are one network, called `name` or else as the first one is."""

    networks: Sequence[Stored]
    name: str | None
    # If given, this is a split: the first network's claims that match a part become a new network, called `name`.
    parts: Sequence[Stored] = ()


@dataclass(eq=False)
class Network:
    """One ISP or hosting network."""

    claims: list[Claim] = field(default_factory=list)
    name: str = ""
    is_named_by_operator: bool = False
    # The stored name by which a correction refers to this network.
    anchor: Stored = Stored(0, "", "")  # noqa: RUF009

    @property
    def asns(self) -> dict[int, int]:
        """Each of its AS numbers, and how many devices have it."""
        return self._counted(lambda claim: claim.stored.asn)

    @property
    def countries(self) -> list[str]:
        return sorted({claim.stored.country for claim in self.claims} - {""})

    @property
    def devices(self) -> int:
        return len(_devices(self.claims))

    @property
    def devices_by_carrier_code(self) -> int:
        """How many of its devices have nothing but their carrier code to show for it."""
        coded = {device for claim in self.claims for device in claim.by_carrier_code}
        return len(coded.difference(*(claim.devices.keys() - claim.by_carrier_code for claim in self.claims)))

    @property
    def spellings(self) -> dict[str, int]:
        """Each name that it is stored under, and by how many devices."""
        return self._counted(lambda claim: claim.stored.name)

    def witnessed(self) -> "Network":
        """The same network with only the devices that count, so that none of its names rests on made-up ones."""
        return replace(self, claims=[claim._replace(devices=_witnesses([claim])) for claim in self.claims])

    def _counted(self, key: Callable[[Claim], _K]) -> dict[_K, int]:
        return {value: len(_devices(claims)) for value, claims in sorted(_grouped(self.claims, key).items()) if value}


class Naming:
    """The networks of one dimension, `isp` or `hosting`."""

    def __init__(self, dimension: str, networks: Sequence[Network], aliases: Iterable[tuple[str, str]] = ()) -> None:
        """`aliases` are extra pairs of (spelling, network's name), beyond those that the networks have."""
        self.dimension, self.networks = dimension, networks
        self.aliases = set(aliases)
        for network in networks:
            spellings = [network.name, *network.spellings, *(f"AS{asn}" for asn in network.asns)]
            self.aliases.update((spelling, network.name) for spelling in spellings)
        self._names = {name for _, name in self.aliases}
        self._by_spelling: dict[str, set[str]] = defaultdict(set)
        for spelling, name in self.aliases:
            self._by_spelling[folded(spelling)].add(name)

    def meant_by(self, text: str) -> list[str]:
        """The names that a filter's value selects: itself, or else those that have it as a spelling or AS number."""
        return [text] if text in self._names else sorted(self._by_spelling.get(folded(text), [text]))

    def resolve(self, text: str) -> str:
        name, *others = names = self.meant_by(text)
        if others:
            choices = ", ".join(map(repr, names))
            raise PinglessError(f"{text!r} is more than one {NOUNS[self.dimension]}: choose from {choices}")
        return name

    def renames(self) -> dict[Stored, str]:
        """Maps each stored name that is shown differently to the name shown. An entry with an AS number wins.

        An entry has a number only where name and country are ambiguous, since an ISP's number costs a join.
        """
        shown = {claim.stored: network.name for network in self.networks for claim in network.claims}
        claims = (claim for network in self.networks for claim in network.claims)
        renames = {}
        for label, alike in _grouped(claims, lambda claim: claim.stored._replace(asn=0)).items():
            usual = shown.get(label) or (label.name and shown[_most_trusted(alike, lambda claim: claim.stored)])
            if usual != label.name:
                renames[label] = usual
            renames |= {claim.stored: shown[claim.stored] for claim in alike if shown[claim.stored] != usual}
        return renames


def name_networks(dimension: str, claims: Iterable[Claim], corrections: Iterable[Correction] = ()) -> Naming:
    # Sort the claims, so that ties break the same way on every engine.
    ordered = sorted(claims, key=lambda claim: (claim.stored, claim.carrier_code))
    networks = _by_number(dimension, [claim for claim in ordered if claim.stored.asn])
    _add_unnumbered(networks, ordered)
    for network in networks.values():
        network.name, network.anchor = _best_name(network.claims), _anchor(network.claims)
    found = _corrected(list(networks.values()), corrections)
    _tell_apart(found)
    return Naming(dimension, found)


@lru_cache(maxsize=1 << 16)
def folded(name: str) -> str:
    """Normalises a name, so that spellings that differ only in case, accents, spaces or punctuation are equal."""
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", name).casefold())
    return "".join(c for c in plain if unicodedata.category(c)[0] not in "PZC") or name


def _spelling(stored: Stored) -> str:
    """The folded name, without the suffix that `_tell_apart` adds and that an imported export brings back."""
    return folded(stored.name.removesuffix(f" ({stored.country})").removesuffix(f" (AS{stored.asn})"))


# A folded name, with the country or else the AS number that sets it apart from its namesakes.
_Key = tuple[str, str | int]


def _by_number(dimension: str, claims: Sequence[Claim]) -> dict[_Key, Network]:
    """Groups claims by AS number, then joins the ASes of one name. ISPs are joined only within a country."""
    networks: dict[_Key, Network] = defaultdict(Network)
    for asn, own in _grouped(claims, lambda claim: claim.stored.asn).items():
        home = _home(own)
        spelling = _spelling(Stored(asn, _best_name(own), home))
        networks[spelling, home or (asn if dimension == "isp" else "")].claims += own
    return networks


def _add_unnumbered(networks: dict[_Key, Network], claims: Sequence[Claim]) -> None:
    """Adds each claim without an AS number to the network that has its name and country, or else its carrier code."""
    key_of = {claim.stored.asn: key for key, network in networks.items() for claim in network.claims}
    sole_country = _sole_countries(claims)

    def label_of(claim: Claim) -> _Key:
        spelling = _spelling(claim.stored)
        return spelling, claim.stored.country or sole_country.get(spelling, "")

    numbered = [claim for claim in claims if claim.stored.asn]
    by_label, by_code = _grouped(numbered, label_of), _grouped(numbered, lambda claim: claim.carrier_code)

    def vouched_for(sides: Mapping[_Key, list[Claim]], whom: Sequence[Claim]) -> list[_Key]:
        """The networks that three witnesses support, or as many as `whom` has if that is fewer. Most support first."""
        needed = min(_WITNESSES, len(_witnesses(whom)))
        votes = {key: (len(_witnesses(each)), len(_devices(each))) for key, each in sides.items()}
        return [key for key in sorted(votes, key=votes.__getitem__, reverse=True) if votes[key][0] >= needed]

    def may_join(sides: Mapping[_Key, list[Claim]], whom: Sequence[Claim]) -> dict[_Key, list[Claim]]:
        """A code is only a device's word. Short of three witnesses, that moves nobody's rows but its own."""
        affected = (_witnesses(whom) or _devices(whom)).keys()
        return {key: each for key, each in sides.items() if _is_established(each) or affected <= _devices(each).keys()}

    def by_network(evidence: Iterable[Claim]) -> dict[_Key, list[Claim]]:
        return _grouped(evidence, lambda claim: key_of[claim.stored.asn])

    for label, own in _grouped((claim for claim in claims if not claim.stored.asn), label_of).items():
        namesakes = vouched_for(by_network(by_label.get(label, ())), own)
        if len(namesakes) > 1 and not label[1]:
            namesakes = []
        # Each code leads to a network, and then the name's own devices vote, so that one stray code decides nothing.
        by_carrier: dict[_Key, list[Claim]] = defaultdict(list)
        for code, on_code in _grouped(own, lambda claim: claim.carrier_code).items():
            if code and (found := vouched_for(may_join(by_network(by_code.get(code, ())), on_code), on_code)):
                by_carrier[found[0]] += on_code
        networks[[*namesakes, *vouched_for(by_carrier, own), label][0]].claims += own


def _sole_countries(claims: Iterable[Claim]) -> dict[str, str]:
    """Maps each name that occurs in only one country to that country, ignoring stray claims if one is established."""
    located = _grouped((claim for claim in claims if claim.stored.country), lambda claim: _spelling(claim.stored))
    sole = {}
    for spelling, own in located.items():
        by_country = _grouped(own, lambda claim: claim.stored.country)
        countries = [country for country, each in by_country.items() if _is_established(each)] or list(by_country)
        if len(countries) == 1:
            sole[spelling] = countries[0]
    return sole


def _corrected(networks: list[Network], corrections: Iterable[Correction]) -> list[Network]:
    # Networks by stored name, and also by AS number and by spelling in case those exact rows have been deleted.
    holder: dict[Hashable, Network] = {}

    def register(network: Network) -> None:
        for stored, *_ in network.claims:
            holder.update(dict.fromkeys((stored, stored.asn, (_spelling(stored), stored.country)), network))

    def find(stored: Stored) -> Network | None:
        return holder.get(stored) or holder.get(stored.asn or (_spelling(stored), stored.country))

    for network in networks:
        register(network)
    for correction in corrections:
        if not (found := list(dict.fromkeys(filter(None, map(find, correction.networks))))):
            continue
        subject, *merged = found
        for other in merged:
            subject.claims += other.claims
            networks.remove(other)
        if correction.parts:
            if not (part := _split_off(subject, correction.parts)):
                continue
            networks.append(subject := part)
        register(subject)
        if correction.name:
            subject.name, subject.is_named_by_operator = correction.name, True
    return networks


def _split_off(network: Network, parts: Sequence[Stored]) -> Network | None:
    """Moves the claims that match `parts` to a new network. Returns None if none of them match, or all do."""
    sides = _grouped(network.claims, lambda claim: any(part.covers(claim.stored) for part in parts))
    if len(sides) == 1:
        return None
    network.claims, network.anchor = sides[False], _anchor(sides[False])
    if not network.is_named_by_operator and network.name not in network.spellings:
        network.name = _best_name(network.claims)
    return Network(sides[True], _best_name(sides[True]), anchor=_anchor(sides[True]))


def _anchor(claims: Sequence[Claim]) -> Stored:
    return _most_trusted([claim for claim in claims if claim.stored.asn] or claims, lambda claim: claim.stored)


def _tell_apart(networks: Sequence[Network]) -> None:
    """Appends the country or AS number to networks that share a name. A sole rightful owner keeps the plain name."""
    for namesakes in _grouped(networks, lambda network: folded(network.name)).values():
        if len(namesakes) == 1:
            continue
        owners = [each for each in namesakes if each.is_named_by_operator]
        owners = owners or [each for each in namesakes if _is_established(each.claims)]
        owners = owners or [each for each in namesakes if _witnesses(each.claims)]
        homes = [_home(each.claims) for each in namesakes]
        is_shared = {home: count > 1 for home, count in Counter(homes).items()}
        for network, home in zip(namesakes, homes, strict=True):
            if owners != [network]:
                by_number = network.anchor.asn and (not home or is_shared[home])
                network.name += f" (AS{network.anchor.asn})" if by_number else f" ({home or 'country unknown'})"


def _best_name(claims: Sequence[Claim]) -> str:
    def rank(named: tuple[str, list[Claim]]) -> tuple[object, ...]:
        name, own = named
        is_numbered = any(claim.stored.asn for claim in own)
        established_at, *support = _trust_rank(own)
        return established_at == math.inf, bool(_PLACEHOLDER.fullmatch(name)), established_at, not is_numbered, *support

    by_name = _grouped(claims, lambda claim: claim.stored.name or f"AS{claim.stored.asn}")
    return min(by_name.items(), key=rank)[0]


def _home(claims: Sequence[Claim]) -> str:
    located = [claim for claim in claims if claim.stored.country]
    return _most_trusted(located, lambda claim: claim.stored.country) if located else ""


def _most_trusted(claims: Iterable[Claim], key: Callable[[Claim], _K]) -> _K:
    return min(_grouped(claims, key).items(), key=lambda group: _trust_rank(group[1]))[0]


def _trust_rank(claims: Sequence[Claim]) -> tuple[float, int, int, float]:
    """A sort key for rival claims: the first to reach three witnesses, then the one with most, then the earliest."""
    times, devices = sorted(_witnesses(claims).values()), _devices(claims)
    established_at = times[_WITNESSES - 1] if len(times) >= _WITNESSES else math.inf
    return established_at, -len(times), -len(devices), min(devices.values())


def _is_established(claims: Sequence[Claim]) -> bool:
    return len(_witnesses(claims)) >= _WITNESSES


def _witnesses(claims: Sequence[Claim]) -> Devices:
    devices = _devices(claims)
    if uncounted := frozenset[int]().union(*(claim.uncounted for claim in claims)):
        return {device: time for device, time in devices.items() if device not in uncounted}
    return devices


def _devices(claims: Sequence[Claim]) -> Devices:
    if len(claims) == 1:
        return claims[0].devices
    earliest: dict[int, float] = {}
    for claim in claims:
        for device, time in claim.devices.items():
            earliest[device] = min(time, earliest.get(device, time))
    return earliest


def _grouped(items: Iterable[_T], key: Callable[[_T], _K]) -> dict[_K, list[_T]]:
    groups: dict[_K, list[_T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
