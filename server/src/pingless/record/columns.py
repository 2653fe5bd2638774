"""The type of each dimension and column, which is the same whichever engine holds it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from pingless.record.fields import FIELDS, columns_of

if TYPE_CHECKING:
    import pyarrow as pa

# The one kind of record that is no attempt, and the kinds of attempt.
TRANSFER = "transfer"
KINDS = tuple(kind for kind in FIELDS["kind"].labels if kind != TRANSFER)

# The values of the closed dimensions, in their natural order.
CHOICES = {name: tuple(field.labels) for name, field in FIELDS.items() if field.type == "enum"}
CHOICES["party"] = ("first", "third")

_ARROW_NAMES = {
    "time": "timestamp",
    "duration": "double",
    "boolean": "bool",
    "int64": "int64",
    **dict.fromkeys(("int16", "int32", "flags"), "int32"),
    **dict.fromkeys(("text", "enum", "address"), "string"),
}
# Arrow's name for the type of each field, and of the other dimensions and columns that are not text.
_TYPES = {
    **{name: _ARROW_NAMES[field.type] for name, field in FIELDS.items()},
    **dict.fromkeys(("day", "week", "month"), "date32"),
    **dict.fromkeys(("hotspot", "weak_wifi", "inferred"), "bool"),
    **dict.fromkeys(("hour", "local_hour", "local_weekday", "id", "counts_as", "duration_s"), "int32"),
    "start": "timestamp",
}

MEASUREMENT_COLUMNS = columns_of("measurements")
# What only a session has. An attempt holds its network, radio, ISP and country itself.
SESSION_COLUMNS = tuple(name for name in columns_of("sessions") if name not in MEASUREMENT_COLUMNS)
# The columns of an export, in their order.
EXPORTED_COLUMNS = tuple(name for name, field in FIELDS.items() if field.exported)
# What the library reads of each table.
TABLES = {
    "measurements": MEASUREMENT_COLUMNS,
    "devices": ("id", "source", "name", "grade"),
    "uncounted": ("device_id", "reason", "counts_as"),
    "sessions": columns_of("sessions"),
    "coverage": ("device_id", "session_id", "start", "duration_s"),
}


def type_of(name: str) -> str:
    return _TYPES.get(name, "string")


# Each column's name, and Arrow's name for its type.
Columns = Mapping[str, str]


def arrow_schema(columns: Columns) -> "pa.Schema":
    import pyarrow as pa

    nameless = {"timestamp": pa.timestamp("us", "UTC"), "doubles": pa.list_(pa.float64())}
    return pa.schema((name, nameless.get(alias) or pa.type_for_alias(alias)) for name, alias in columns.items())
