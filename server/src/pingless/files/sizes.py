"""Numbers of bytes, as people write them."""

import re

_SIZE = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(?:([kmgt])(i?)b?|b?)", re.IGNORECASE | re.ASCII)


def parse_size(text: str) -> int:
    """Parses a size as bytes. 500MB and 500M count in powers of ten, and 500MiB and 500Mi in powers of two."""
    if not (match := _SIZE.fullmatch(text.strip())):
        raise ValueError(f"{text!r} is not a size such as 500MB or 2GB")
    number, prefix, is_binary = match.groups()
    power = " kmgt".index(prefix.lower()) if prefix else 0
    return round(float(number) * float(1024 if is_binary else 1000) ** power)


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"
