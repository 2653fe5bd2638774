"""The benchmark's settings, and the table it prints."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tabulate import tabulate

from bench.agent.contenders import PASTA, PINGLESS


@dataclass(frozen=True)
class Settings:
    contenders: Sequence[str]
    rounds: int
    round_seconds: float
    warm_up_seconds: float
    idle_seconds: float
    handshakes: int
    runs_per_program: int
    visits: int


@dataclass(frozen=True)
class Target:
    """A bound on Pingless's figure: a number, or a multiple of pasta's figure."""

    bound: float
    at_least: bool = False
    of_pasta: bool = False
    column: str = PINGLESS

    def __str__(self) -> str:
        return f"{'at least' if self.at_least else 'at most'} {self.bound:g}{'x pasta' if self.of_pasta else ''}"

    def verdict(self, values: Mapping[str, float]) -> str:
        if self.column not in values or (self.of_pasta and values.get(PASTA, 0) <= 0):
            return "not compared"
        value = values[self.column] / values[PASTA] if self.of_pasta else values[self.column]
        met = value >= self.bound if self.at_least else value <= self.bound
        return ("met" if met else "MISSED") + (f" ({value:.2f}x)" if self.of_pasta else "")


@dataclass(frozen=True)
class Figure:
    name: str
    values: Mapping[str, float]
    """By column. A column without a value is left out."""
    decimals: int
    target: Target | None = None
    note: str = ""


def table(figures: Sequence[Figure]) -> str:
    columns = list(dict.fromkeys(column for figure in figures for column in figure.values))
    rows = [
        [
            figure.name,
            *(f"{figure.values[name]:,.{figure.decimals}f}" if name in figure.values else "" for name in columns),
            *([str(figure.target), figure.target.verdict(figure.values)] if figure.target else ["", ""]),
        ]
        for figure in figures
    ]
    alignment = ["left", *["right"] * len(columns), "left", "left"]
    text = tabulate(rows, ["", *columns, "target", ""], disable_numparse=True, colalign=alignment)
    return "\n".join([text, *dict.fromkeys(figure.note for figure in figures if figure.note)])
