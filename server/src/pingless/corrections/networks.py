"""Renames, merges and splits networks for the operator, and undoes that. No measurement is changed."""

import difflib
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from psycopg.types.json import Jsonb

from pingless.errors import PinglessError
from pingless.query.networks.claims import naming
from pingless.query.networks.naming import NOUNS, Correction, Naming, Network, Stored, folded
from pingless.query.study import Study
from pingless.storage.database import Database

_NAME_CHARACTERS = 255
_SUGGESTIONS = 3
# A server or the dashboards then refresh the rollups, even if this command does not get that far.
_OUTDATE_ROLLUPS = "UPDATE rollup_state SET refreshed_at = NULL"


class StoredCorrection(NamedTuple):
    number: int
    made_at: datetime
    description: str


def networks(study: Study, dimension: str) -> list[Network]:
    """Lists the study's ISPs or hosting networks, those with the most devices first."""
    return sorted(naming(study.engine, dimension).networks, key=lambda network: (-network.devices, network.name))


def correct(database: Database, dimension: str, texts: Sequence[str], name: str | None) -> StoredCorrection:
    """Merges networks under `name`, or the first one's, or renames one. Each text is a name or `AS64500`."""
    with Study.of(database) as study:
        known = naming(study.engine, dimension)
    kept, *merged = found = list(dict.fromkeys(_find(known, text) for text in texts))
    if len(texts) > 1 and not merged:
        raise PinglessError(f"those are one {NOUNS[dimension]} already, {kept.name!r}")
    if name is not None:
        name = _checked(name, [network for network in known.networks if network not in found])
    description = f"Named {kept.name!r} {name!r}"
    if merged:
        description = f"Merged {', '.join(repr(each.name) for each in merged)} into {kept.name!r}"
        description += f", as {name!r}" if name else ""
    return _store(database, dimension, Correction([network.anchor for network in found], name), description)


def split(database: Database, dimension: str, text: str, parts: Sequence[str], name: str | None) -> StoredCorrection:
    """Makes some of a network's rows a network of their own. Each part is `AS64500`, a stored name or a country."""
    with Study.of(database) as study:
        known = naming(study.engine, dimension)
    network = _find(known, text)
    taken = [_part(network, part) for part in parts]
    listed = ", ".join(map(repr, parts))
    if all(any(part.covers(claim.stored) for part in taken) for claim in network.claims):
        raise PinglessError(f"{network.name!r} has nothing but {listed}, so nothing would be left of it")
    description = f"Split {listed} from {network.name!r}"
    if name is not None:
        name = _checked(name, [other for other in known.networks if other is not network])
        description += f", as {name!r}"
    return _store(database, dimension, Correction([network.anchor], name, taken), description)


def _part(network: Network, text: str) -> Stored:
    """Finds the AS number, spelling or country that `text` names. It must be exact: case may tell networks apart."""
    choices = {country: Stored(0, "", country) for country in network.countries}
    choices |= {name: Stored(0, name, "") for name in network.spellings}
    choices |= {f"AS{asn}": Stored(asn, "", "") for asn in network.asns}
    if text not in choices:
        raise PinglessError(f"{network.name!r} has no part {text!r}: choose from {', '.join(map(repr, choices))}")
    return choices[text]


def _store(database: Database, dimension: str, correction: Correction, description: str) -> StoredCorrection:
    description += " (hosting)" if dimension == "hosting" else ""
    with database.connect() as connection, connection.transaction():
        (made,) = connection.execute(
            "INSERT INTO network_corrections (dimension, networks, parts, name, description) "
            "VALUES (%s, %s, %s, %s, %s) RETURNING id, made_at, description",
            [dimension, Jsonb(correction.networks), Jsonb(correction.parts), correction.name, description],
        )
        connection.execute(_OUTDATE_ROLLUPS)
    return StoredCorrection(*made)


def history(database: Database) -> list[StoredCorrection]:
    with database.connect() as connection:
        found = connection.execute("SELECT id, made_at, description FROM network_corrections ORDER BY id")
        return [StoredCorrection(*row) for row in found]


def undo(database: Database, number: int | None) -> StoredCorrection:
    """Deletes the correction with that number, or else the latest. The others stay."""
    with database.connect() as connection, connection.transaction():
        undone = connection.execute(
            "DELETE FROM network_corrections "
            "WHERE id = coalesce(%s::numeric, (SELECT max(id) FROM network_corrections)) "
            "RETURNING id, made_at, description",
            [number],
        ).fetchone()
        if not undone:
            which = "to undo" if number is None else f"with the number {number}"
            raise PinglessError(f"there is no correction {which}: see `pingless isps history`")
        connection.execute(_OUTDATE_ROLLUPS)
    return StoredCorrection(*undone)


def _find(known: Naming, text: str) -> Network:
    by_name = {network.name: network for network in known.networks}
    if network := by_name.get(known.resolve(text)):
        return network
    raise PinglessError(unknown_name_message(NOUNS[known.dimension], text, list(by_name)))


def unknown_name_message(noun: str, name: str, known: Sequence[str], where: str = "") -> str:
    """The error message for an unknown name, with the most similar known ones."""
    wanted = name.casefold()[:_NAME_CHARACTERS]

    def nearness(other: str) -> tuple[bool, float]:
        return wanted in other.casefold(), difflib.SequenceMatcher(None, wanted, other.casefold()).ratio()

    if not known:
        return f"the study has no {noun} with a name{where}"
    nearest = ", ".join(map(repr, sorted(known, key=nearness, reverse=True)[:_SUGGESTIONS]))
    return f"the study has no {noun} named {name!r}{where}; the nearest are {nearest}"


def _checked(name: str, others: Sequence[Network]) -> str:
    name = name.strip()
    if not 0 < len(name) <= _NAME_CHARACTERS or not name.replace("\u200c", "").isprintable():
        raise PinglessError(f"a name has from 1 to {_NAME_CHARACTERS} printable characters")
    for other in others:
        if folded(other.name) == folded(name):
            raise PinglessError(f"{other.name!r} has that name: if the two are one, use `pingless isps merge`")
    return name
