"""Labels a data frame with the sources of its data, and their credits."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence

import pandas as pd

from pingless.query import provenance
from pingless.query.study import Study


class PooledSourcesWarning(UserWarning):
    """A figure pools active probes, or a simulation, with other data."""


def with_sources(frame: pd.DataFrame, study: Study, sources: Sequence[Collection[str]]) -> pd.DataFrame:
    """Sets a frame's `attrs` from each row's sources, and adds a `sources` column where a reader must see them."""
    present = {source for row in sources for source in row}
    if provenance.needs_naming(present):
        frame["sources"] = pd.array([provenance.named(row) for row in sources], dtype="str")
    if note := provenance.pooling_note(row for row in sources if {"atlas", "synthetic"} & set(row)):
        warnings.warn(note, PooledSourcesWarning, stacklevel=3)
    frame.attrs = {"sources": sorted(present), "credits": study.credits()}
    return frame


def with_device_sources(frame: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Like `with_sources`, for rows that each belong to one device and so pool no sources."""
    source_of = study.device_sources()
    present = sources_of(frame["device_id"].unique(), source_of)
    if provenance.needs_naming(present):
        sources = pd.Series(source_of).astype(pd.CategoricalDtype(sorted(set(source_of.values()))))
        frame["sources"] = sources.reindex(frame["device_id"]).cat.set_categories(sorted(present)).array
    frame.attrs = {"sources": sorted(present), "credits": study.credits()}
    return frame


def sources_of(devices: Iterable[int], source_of: Mapping[int, str]) -> set[str]:
    return {source_of[device] for device in set(devices) if device in source_of}
