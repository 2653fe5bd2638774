"""Describes the data that a report really holds, and how its figures were made."""

import tomllib
from collections.abc import Iterable
from pathlib import Path

from pingless.query import provenance
from pingless.reports.document import Report

_SENTENCES = Path(__file__).with_name("method.toml")
# Each paragraph's heading, and the tables that its sentences come from.
_PARAGRAPHS = {
    "What was measured": ("measured", "kinds"),
    "Which devices count": ("counted",),
    "The figures": ("figures",),
    "The ranking": ("ranking",),
    "Findings": ("findings",),
    "Limits": ("limits",),
    "Privacy": ("privacy",),
}
_SOURCES = {
    "agent": "volunteers' own traffic",
    "import": "imported files",
    "atlas": "RIPE Atlas probes",
    "synthetic": "a simulation",
}
NEVER_TESTED = "Never tested: throughput, a trouble that everyone shares, and whatever too few devices used."


def paragraphs(report: Report) -> list[tuple[str, str]]:
    """Each paragraph's heading and text."""
    tables = tomllib.loads(_SENTENCES.read_text("utf-8"))
    fitting = {"all", report.reader, *report.sources, *report.kinds}
    texts = {
        heading: " ".join(text for name in names for key, text in tables[name].items() if key in fitting)
        for heading, names in _PARAGRAPHS.items()
    }
    return [(heading, " ".join(text.split())) for heading, text in texts.items() if text]


def data(own: Iterable[str], compared: Iterable[str]) -> str:
    """Where a subject's rows came from, and what else they are compared with."""
    own = set(own)
    ours, theirs = (
        " and ".join(words for source, words in _SOURCES.items() if source in some)
        for some in (own, set(compared) - own)
    )
    return f"From {ours}" + f"; also compared with {theirs}" * bool(theirs)


def marks(report: Report) -> list[str]:
    """The notices about the data's sources that every page must show."""
    lines = provenance.notes(report.sources, [])
    if "atlas" in report.sources:
        lines.append(f"{'Partly from' if len(report.sources) > 1 else 'From'} RIPE Atlas probes, not apps' traffic.")
    return lines + (["Includes data imported from another study."] if "import" in report.sources else [])
