"""Reads the files of schema/cases, which the agent's tests run too. privacy.toml there explains their form."""

import itertools
import tomllib
from pathlib import Path

from pingless.record.labels import FLAGS

CASES = Path(__file__).parents[2] / "schema/cases"


def cases(name):
    file = tomllib.loads((CASES / f"{name}.toml").read_text("utf-8"))
    written = [file.get("usual", {}) | case for case in file["case"]]
    return [
        dict(zip(case, values, strict=True))
        for case in written
        for values in itertools.product(*(value if isinstance(value, list) else [value] for value in case.values()))
    ]


def flags_of(case):
    return sum(FLAGS[flag] for flag in case["flags"].split())
