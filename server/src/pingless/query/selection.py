"""Turns a filter into SQL, and says which of an attempt's times is a sample."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta

from pingless.errors import PinglessError
from pingless.query import counting, patterns, provenance
from pingless.query.counts import EXCLUDING, LOADED
from pingless.query.dimensions import DERIVED, METRICS, check_metric
from pingless.query.engines import Engine
from pingless.query.filter import Filter, Values, listed
from pingless.query.networks import renaming
from pingless.query.values import Value
from pingless.record.columns import KINDS, SESSION_COLUMNS, TRANSFER

_UNUSABLE = sum(EXCLUDING.values())
_AMBIGUOUS = EXCLUDING["ambiguous"]

IS_ATTEMPT = f"kind IS DISTINCT FROM '{TRANSFER}'"
IS_RESOLVER_HANDSHAKE = "(kind IS DISTINCT FROM 'dns' AND resolver_scope IS NOT NULL)"
IS_HEAVY = """("load" IS NOT DISTINCT FROM 'heavy')"""

_FROM_SESSION = {*SESSION_COLUMNS, "hotspot", "weak_wifi", "local_hour", "local_weekday"}
_SESSIONS = f"""LEFT JOIN (
    SELECT device_id, session_id, {", ".join(SESSION_COLUMNS)} FROM {{}}
) AS session USING (device_id, session_id)"""
_DEVICES = "LEFT JOIN (SELECT id AS device_id, source, name AS device, grade FROM devices) AS devices USING (device_id)"


def rows(
    engine: Engine,
    names: Sequence[str],
    where: Filter,
    computed: Mapping[str, str] | None = None,
    *,
    every_source: bool = False,
    transfers: bool = False,
    resolver_handshakes: bool = False,
    table: str | None = None,
) -> str:
    """A query for these dimensions or columns, and then the computed ones, of each selected attempt.

    Simulated devices are left out beside real ones, unless the caller has a way to keep the two apart. Transfers
    are no attempts, and come only if they are the filter's kind or the caller asks for `transfers` too. Handshakes
    with an encrypted resolver come only if asked for: a phone makes many, over a path much shorter than its apps'.
    `table` stands in for the period's attempts, so that a caller can reduce them before anything is joined.
    """
    with engine.instant():
        if not every_source and "source" not in names and provenance.hides_simulation(engine.sources(), where):
            where = where.excluding(source="synthetic")
        columns = {name: renaming.expression(engine, name) for name in names} | dict(computed or {})
        if "device_id" in columns and counting.changes_rows(engine):
            columns["device_id"] = counting.DEVICE
        selected = ", ".join(f'{expression} AS "{name}"' for name, expression in columns.items())
        of_attempts = "" if where.kind or transfers or table else f" AND {IS_ATTEMPT}"
        if not (resolver_handshakes or table):
            of_attempts += f" AND NOT {IS_RESOLVER_HANDSHAKE}"
        return f"SELECT {selected} FROM {_source(engine, names, where, table)}{of_attempts}"


def records(engine: Engine, names: Sequence[str], where: Filter) -> str:
    """As `rows`, but of every selected record, whether or not a figure would count it."""
    return rows(engine, names, where, every_source=True, transfers=True, resolver_handshakes=True)


def sample_columns(kind: str | None, metric: str, include_all: bool = False, *, loaded: bool = False) -> dict[str, str]:
    """The SQL of `sample_ms` and `excluded_by`, for attempts of one kind or of all.

    A time under heavy load says more of the device's own traffic than of the network. It is a sample only if `loaded`.
    """
    try:
        check_metric(metric, kind)
    except ValueError as error:
        raise PinglessError(str(error)) from None
    kinds = [kind] if kind else [each for each in KINDS if each in METRICS[metric]]
    by_kind = {each: _sample(each, metric, include_all, loaded) for each in kinds}
    computed = by_kind[kinds[0]]
    if all(other == computed for other in by_kind.values()):
        return computed
    return {
        name: f"CASE {' '.join(f'WHEN kind = {each!r} THEN {by_kind[each][name]}' for each in kinds)} END"
        for name in computed
    }


def quoted(names: Iterable[str]) -> list[str]:
    return [f'"{name}"' for name in names]


def _sample(kind: str, metric: str, include_all: bool, loaded: bool) -> dict[str, str]:
    value = METRICS[metric][kind]
    # A TCP connect is over before its ClientHello is sent, whereas QUIC's first packet is that hello. And the app's
    # wait is known whichever sending was answered.
    is_unambiguous = metric == "wait" or (kind == "tcp" and metric in ("handshake", "first-byte"))
    timeless = 0 if is_unambiguous else _AMBIGUOUS
    unusable = 0 if include_all else _UNUSABLE & ~_AMBIGUOUS | timeless
    spoilers, is_usable = f"flags & {unusable}", f"flags & {unusable} = 0"
    if not (include_all or loaded):
        spoilers = f"({spoilers}) + CASE WHEN {IS_HEAVY} THEN {LOADED} ELSE 0 END"
        is_usable += f" AND NOT {IS_HEAVY}"
    return {
        "sample_ms": f"CASE WHEN {is_usable} THEN {value} END",
        # The flags that cost this attempt its sample. An ambiguous one comes without its time.
        "excluded_by": f"""CASE
            WHEN ({value}) IS NOT NULL THEN {spoilers}
            WHEN flags & {timeless} <> 0 THEN flags & {unusable | timeless}
            ELSE 0
        END""",
    }


def _source(engine: Engine, names: Iterable[str], where: Filter, table: str | None = None) -> str:
    """The SQL that follows FROM. A table is joined only if one of its columns is needed."""
    needed = {*names, *where.only, *where.without} - engine.ready_made
    tables = [table or engine.measurements(where.since, where.until)]
    if needed & _FROM_SESSION or ("isp" in needed and renaming.needs_asn(engine, "isp")):
        tables.append(_SESSIONS.format(engine.sessions(where.since, where.until)))
    tables += [join for name in renaming.NAMED if name in needed for join in renaming.joins(engine, name)]
    if needed & {"source", "device", "grade"}:
        tables.append(_DEVICES)
    for name, inputs in DERIVED.items():
        if name in needed:
            plain = replace(where, only=_stored(where.only), without=_stored(where.without))
            values = engine.derived(name, _source(engine, (), plain))
            tables.append(f"LEFT JOIN ({values}) AS {name}_values USING ({', '.join(inputs)})")
    tests = conditions(engine, replace(where, since=None, until=None) if table else where)
    if counting.changes_rows(engine):
        tables.append(counting.JOIN)
        tests.append(counting.COUNTS)
    return f"{' '.join(tables)} WHERE {' AND '.join(tests) or 'true'}"


def _stored(named: Mapping[str, Values]) -> dict[str, Values]:
    return {name: values for name, values in named.items() if name not in DERIVED}


def conditions(engine: Engine, where: Filter) -> list[str]:
    """The tests that a selected row passes."""
    tests = [f"kind = {engine.literal(where.kind)}"] if where.kind else []
    tests += period(engine, "time", where)
    tests += [is_among(engine, name, values) for name, values in listed(where.only).items()]
    tests += [f"{is_among(engine, name, values)} IS NOT TRUE" for name, values in listed(where.without).items()]
    return tests


def period(engine: Engine, column: str, where: Filter) -> list[str]:
    bounds = {">=": where.since} if where.since else {}
    if where.until and where.until < date.max:
        bounds["<"] = where.until + timedelta(days=1)
    return [f"{column} {sign} {engine.literal(datetime.combine(day, time.min, UTC))}" for sign, day in bounds.items()]


def is_among(engine: Engine, name: str, values: Sequence[Value]) -> str:
    expression = renaming.expression(engine, name)
    exact = [patterns.parent(name, each) or each for each in values if each is not None]
    known = ", ".join(map(engine.literal, renaming.meant_by(engine, name, exact)))
    tests = [f"{expression} IN ({known})"] if known else []
    parents = filter(None, (patterns.parent(name, each) for each in values))
    tests += [f"ends_with({expression}, {engine.literal(f'.{each}')})" for each in parents]
    if None in values:
        tests.append(f"{expression} IS NULL")
    return f"({' OR '.join(tests) or 'false'})"
