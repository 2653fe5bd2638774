"""Looks at an encoded protobuf message without parsing it, since the parser has no limit on what it allocates."""

_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_VARINT_BYTES = 10


def has_more_fields(encoded: bytes, most: int) -> bool:
    """Whether it has over `most` fields at its top level. A malformed one is left to the parser."""
    if len(encoded) <= 2 * most:
        return False
    position = 0
    for _ in range(most):
        tag, position = _varint(encoded, position)
        wire_type = tag & 7
        if wire_type in (_VARINT, _LENGTH_DELIMITED):
            value, position = _varint(encoded, position)
            position += value if wire_type == _LENGTH_DELIMITED else 0
        position += _FIXED_BYTES.get(wire_type, 0)
        if position >= len(encoded):
            return False
    return True


def _varint(encoded: bytes, position: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = 0
    for count, byte in enumerate(encoded[position : position + _VARINT_BYTES]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, position + count + 1
    return 0, len(encoded)
