"""Writes the SQL that replaces stored network names with those to show. It adds nothing if none differs."""

from collections.abc import Sequence

from pingless.query.engines import Engine
from pingless.query.networks.claims import naming
from pingless.query.networks.naming import Stored
from pingless.query.values import Value

# The SQL of the AS number and the country that go with each name.
NAMED = {"isp": ("asn", "coalesce(country, '')"), "hosting": ("hosting_asn", "''")}


def expression(engine: Engine, name: str) -> str:
    """The SQL of any dimension or column, over a source that has its `joins`."""
    if name not in NAMED or not (tables := _tables(engine, name)):
        return engine.expression(name)
    return f"coalesce({', '.join(f'{table}_shown' for table in tables)}, {name})"


def joins(engine: Engine, name: str) -> list[str]:
    asn, country = NAMED[name]
    found = []
    for table, renames in _tables(engine, name).items():
        rows: list[list[Value]] = [
            [stored.asn, stored.name, stored.country, shown] for stored, shown in renames.items()
        ]
        values = ", ".join(f"({', '.join(map(engine.literal, row))})" for row in rows)
        columns = ", ".join(f"{table}_{column}" for column in (*Stored._fields, "shown"))
        same = [f"{table}_name = coalesce({name}, '')"]
        same += [f"{table}_country = {country}"] if name == "isp" else []
        same += [f"{table}_asn = {asn}"] if table.endswith("by_number") else []
        found.append(f"LEFT JOIN (VALUES {values}) AS {table} ({columns}) ON {' AND '.join(same)}")
    return found


def needs_asn(engine: Engine, name: str) -> bool:
    return f"{name}_by_number" in _tables(engine, name)


def meant_by(engine: Engine, name: str, values: Sequence[Value]) -> Sequence[Value]:
    """Translates a filter's values to shown names, so that an old spelling or an AS number selects its network."""
    if name not in NAMED or not values:
        return values
    known = naming(engine, name)
    return [each for value in values for each in known.meant_by(str(value))]


def _tables(engine: Engine, name: str) -> dict[str, dict[Stored, str]]:
    """Splits the renames into two look-up tables: those that match on AS number too, which win, and the rest."""
    renames = engine.remembered(("renames", name), lambda: naming(engine, name).renames())
    tables = {
        f"{name}_by_number": {stored: shown for stored, shown in renames.items() if stored.asn},
        f"{name}_by_name": {stored: shown for stored, shown in renames.items() if not stored.asn},
    }
    return {table: some for table, some in tables.items() if some}
