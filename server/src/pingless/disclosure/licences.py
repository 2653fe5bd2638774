"""The licences under which a month can be published, by their SPDX names."""

from typing import NamedTuple


class Licence(NamedTuple):
    title: str
    path: str


_COMMONS = "https://creativecommons.org/licenses"

USUAL_LICENCE = "CC-BY-4.0"
LICENCES = {
    USUAL_LICENCE: Licence("Creative Commons Attribution 4.0", f"{_COMMONS}/by/4.0/"),
    "CC-BY-SA-4.0": Licence("Creative Commons Attribution-ShareAlike 4.0", f"{_COMMONS}/by-sa/4.0/"),
    "CC-BY-NC-4.0": Licence("Creative Commons Attribution-NonCommercial 4.0", f"{_COMMONS}/by-nc/4.0/"),
    "CC0-1.0": Licence("Creative Commons Zero 1.0", "https://creativecommons.org/publicdomain/zero/1.0/"),
    "ODbL-1.0": Licence("Open Database License 1.0", "https://opendatacommons.org/licenses/odbl/1-0/"),
}
