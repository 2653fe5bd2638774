"""What measurements can be grouped and selected by."""

# Each dimension's SQL, over the table `measurements`.
DIMENSIONS = {
    "app": "app",
    "domain": "domain",
    "hosting": "hosting",
    "isp": "isp",
    "country": "country",
    "network": "network",
    "radio": "radio",
    "day": "(time AT TIME ZONE 'UTC')::date",
}

KINDS = ("tcp", "dns", "quic", "ping")


def parse_dimensions(text: str) -> tuple[str, ...]:
    """The dimensions in a list such as `app,day`."""
    names = tuple(dict.fromkeys(name.strip() for name in text.split(",")))
    for name in names:
        if name not in DIMENSIONS:
            raise ValueError(f"{name!r} is not one of {', '.join(DIMENSIONS)}")
    return names
