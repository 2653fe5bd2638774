"""The number that each label has on the wire. A number that has no label is unknown."""

from pingless.record.fields import FIELDS, Field
from pingless.v1 import record_pb2, session_pb2

ENUMS = {**record_pb2.DESCRIPTOR.enum_types_by_name, **session_pb2.DESCRIPTOR.enum_types_by_name}


def _by_number(field: Field) -> dict[int, str]:
    """The label `1.3` is the value TLS_VERSION_1_3, in the enum that begins with TLS_VERSION_UNSPECIFIED."""
    unspecified, *values = ENUMS[field.enum].values
    prefix = unspecified.name.removesuffix("UNSPECIFIED")
    label_of = {prefix + label.upper().replace(".", "_"): label for label in field.labels}
    return {value.number: label_of[value.name] for value in values if value.name in label_of}


# By the field's name.
LABELS = {name: _by_number(field) for name, field in FIELDS.items() if field.enum}
FLAGS = {label: bit for bit, label in LABELS["flags"].items()}
