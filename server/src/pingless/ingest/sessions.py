"""Turns an uploaded session into its row, less the ISP. An impossible fact becomes unknown: the times are good."""

import re
from collections.abc import Callable
from operator import attrgetter
from typing import Any

from pingless.ingest.limits import BIGINT_MAX
from pingless.record.fields import Field, held_by
from pingless.record.labels import LABELS
from pingless.record.names import is_storable
from pingless.record.rows import SessionRow
from pingless.v1.session_pb2 import Session

_PATTERNS = {"carrier_code": re.compile("[0-9]{5,6}")}


def _checker(field: Field) -> Callable[[Any], Any]:
    """The function that gives a known value's stored form, or None if it is impossible."""
    if field.enum:
        return LABELS[field.name].get
    if pattern := _PATTERNS.get(field.name):
        return lambda text: text if pattern.fullmatch(text) else None
    if field.type == "text":
        return lambda text: text if is_storable(text) else None
    return lambda value: value if not field.range or field.range[0] <= value <= field.range[1] else None


_FACTS = [
    (field.name, field.path, attrgetter(field.path), _checker(field))
    for field in held_by("session")
    if not field.path.startswith("isp.")
]
# In these, the wire can tell zero or false from unknown.
_OPTIONAL = {field.name for field in Session.DESCRIPTOR.fields if field.has_presence}


def session_row(session: Session) -> SessionRow | None:
    """None if the session's own number is impossible."""
    if not 1 <= session.id <= BIGINT_MAX:
        return None
    is_set: Callable[[Any], bool] = session.HasField
    return {
        name: check(value) if (value := read(session)) or (path in _OPTIONAL and is_set(path)) else None
        for name, path, read, check in _FACTS
    }
