"""Says where figures came from, so that nobody takes probes or a simulation for apps' traffic."""

from collections.abc import Collection, Iterable

from pingless.query.filter import Filter, listed

SYNTHETIC = "Synthetic data: simulated, not measured."
SIMULATION_LEFT_OUT = "Left out: simulated devices, since the study has real ones. --source synthetic shows them."
# The dimensions whose values were looked up from an address.
LOOKED_UP = {"isp", "hosting", "country", "asn", "hosting_asn"}


def selected(sources: Iterable[str], where: Filter) -> list[str]:
    """Those of a study's sources that pass the filter."""
    only, without = listed(where.only).get("source"), listed(where.without).get("source", ())
    return [each for each in sources if each not in without and (only is None or each in only)]


def hides_simulation(sources: Iterable[str], where: Filter) -> bool:
    """Simulated devices share a figure with real ones only if the filter names them."""
    passing = selected(sources, where)
    return "synthetic" in passing and len(passing) > 1 and "source" not in where.only


def covered(sources: Collection[str], where: Filter) -> list[str]:
    """The sources in a figure."""
    return [each for each in selected(sources, where) if each != "synthetic" or not hides_simulation(sources, where)]


def comparable(sources: Collection[str], where: Filter) -> list[str]:
    """The sources in a diagnosis. Active probes, too, join apps' traffic only if the filter names them."""
    found = covered(sources, where)
    return found if "source" in where.only else [each for each in found if each != "atlas"] or found


def needs_naming(sources: Collection[str]) -> bool:
    return len(sources) > 1 or not {"agent", "import"}.issuperset(sources)


def named(sources: Iterable[str]) -> str:
    return "+".join(sorted(sources))


def notes(sources: Collection[str], others: Iterable[str]) -> list[str]:
    return [*([SYNTHETIC] if "synthetic" in sources else []), *others]


def pooling_note(groups: Iterable[Collection[str]]) -> str | None:
    """Names the sources that share a group, if any do."""
    pooled = {source for sources in groups if len(sources) > 1 for source in sources}
    if not pooled:
        return None
    probes = " RIPE Atlas sends probes; it is not apps' traffic." if "atlas" in pooled else ""
    sources = " and ".join(sorted(pooled))
    return f"These figures pool the sources {sources}.{probes} Group or filter by source to part them."
