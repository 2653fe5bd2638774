"""The fields of a record, from schema/fields.toml, which explains each key. The build copies it into the package."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class Privacy(StrEnum):
    ALWAYS = "always"
    CONSENTED = "consented"
    DESTINATION = "destination"
    ADDRESS = "address"
    LOCAL = "local"
    SERVER = "server"


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    privacy: Privacy
    meaning: str
    unit: str = ""
    labels: Sequence[str] = ()
    range: Sequence[int] = ()
    wire: str = ""
    beyond: str = ""
    enum: str = ""
    tables: Sequence[str] = ("measurements",)
    exported: bool = True
    # Only the agent needs these.
    device: str = ""
    required: bool = False
    computed: bool = False

    @property
    def holder(self) -> str:
        """`app` or `session` if it travels in that message, `record` if in a column of its own, or else empty."""
        return self.wire.partition(".")[0] if "." in self.wire else self.wire and "record"

    @property
    def path(self) -> str:
        """Its place on the wire, from its holder on."""
        return self.wire.removeprefix(f"{self.holder}.")


_TABLE = tomllib.loads((Path(__file__).parents[1] / "v1/fields.toml").read_text("utf-8"))

PRIVACY_RULES = {Privacy(name): rule for name, rule in _TABLE["privacy"].items()}
EVERY_FIELD = [Field(name, **keys | {"privacy": Privacy(keys["privacy"])}) for name, keys in _TABLE["fields"].items()]
# Those that a server knows.
FIELDS = {field.name: field for field in EVERY_FIELD if field.privacy != Privacy.LOCAL}


def held_by(holder: str) -> list[Field]:
    return [field for field in FIELDS.values() if field.holder == holder]


def columns_of(table: str) -> tuple[str, ...]:
    return tuple(name for name, field in FIELDS.items() if table in field.tables)
