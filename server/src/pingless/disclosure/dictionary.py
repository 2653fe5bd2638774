"""The public tables' data dictionary, which the files, the API and the results site all follow."""

from typing import NamedTuple

from pingless.disclosure.rules import FEWEST_WITH_BOUNDS, LEAST_DEVICES


class Table(NamedTuple):
    dimensions: tuple[str, ...]
    title: str

    @property
    def without_resolvers(self) -> tuple[str, ...]:
        """An ISP answers for its own resolver, and not for a home router's or another provider's."""
        return ("local", "public") if "isp" in self.dimensions else ()


class Column(NamedTuple):
    # As in a Frictionless table schema: "string", "integer" or "number".
    type: str
    meaning: str


TABLES = {
    "apps": Table(("app",), "Each app, on all networks"),
    "hosting": Table(("hosting",), "Each network that hosts servers"),
    "isps": Table(("country", "isp", "network"), "Each ISP, by country and type of network"),
    "radios": Table(("country", "network", "radio"), "Each mobile generation and type of network, by country"),
    "apps_by_isp": Table(("app", "country", "isp"), "Each app on each ISP, on all types of network"),
}
# The percentiles of devices' medians, each with the devices that it takes to have five beyond it.
SPREAD = {percent: 100 * LEAST_DEVICES // min(percent, 100 - percent) for percent in (5, 10, 25, 75, 90, 95)}
# The percentiles of a device's own times, each with the samples that it takes to have one beyond it.
TAILS = {percent: 100 // (100 - percent) for percent in (90, 95, 99)}
DIRECTIONS = ("download", "upload")

_NEEDS_TEN = f"It needs {FEWEST_WITH_BOUNDS} devices."


def _bounds(low: str, high: str, of: str) -> dict[str, Column]:
    ends = {low: "lower", high: "upper"}
    return {name: Column("number", f"The {end} end of {of}'s 95% interval. {_NEEDS_TEN}") for name, end in ends.items()}


def _under_load(way: str) -> dict[str, Column]:
    return {
        f"{way}_devices": Column(
            "integer",
            f"Devices that reached the same servers both when idle and during their own {way}s, rounded down.",
        ),
        f"{way}_idle_ms": Column("number", "The median of those devices' round trips on an idle link."),
        f"{way}_loaded_ms": Column("number", f"The median of their round trips during {way}s."),
        f"{way}_added_ms": Column("number", "The median of each one's own difference between the two."),
        **_bounds(f"{way}_added_low_ms", f"{way}_added_high_ms", f"{way}_added_ms"),
        f"{way}_responsiveness": Column(
            "string", f"The IETF's grade of {way}_loaded_ms: excellent, good, fair or poor."
        ),
    }


KEYS = {
    "month": Column("string", "The UTC month, as YYYY-MM."),
    "source": Column("string", "agent: volunteers. import: a file. atlas: RIPE Atlas probes. synthetic: a simulation."),
    "kind": Column("string", "What was timed: a tcp connect, a dns query, a quic or stun round trip, or a ping."),
}
DIMENSIONS = {
    "app": Column("string", "The app's package, or the program's name."),
    "hosting": Column("string", "The network that the server's address belongs to."),
    "country": Column("string", "The ISP's country, as an ISO 3166 code."),
    "isp": Column("string", "The internet provider, under the name that it had when the month was published."),
    "network": Column("string", "wifi, cellular, ethernet or other."),
    "radio": Column("string", "The mobile generation, such as 4g."),
}
# Every month has these, whichever release published it.
MEDIANS = {
    "devices": Column("integer", "Devices with a usable time: at least five, rounded down to a multiple of five."),
    "samples": Column("integer", "Attempts with a usable time, rounded down to two significant digits."),
    "device_median_ms": Column("number", "The median of each device's own median time, in whole milliseconds."),
    **_bounds("low_ms", "high_ms", "device_median_ms"),
}
# A new figure goes last, so that the others keep their places in a CSV file.
FURTHER = {
    **{
        f"device_median_p{percent}_ms": Column(
            "number", f"The {percent}th percentile of the devices' own medians. It needs {devices} devices."
        )
        for percent, devices in SPREAD.items()
    },
    **{
        f"device_p{percent}_ms": Column(
            "number",
            f"The median of each device's own {percent}th percentile, if it has {samples} samples. {_NEEDS_TEN}",
        )
        for percent, samples in TAILS.items()
    },
    "failure_rate": Column(
        "number",
        "The mean of each device's own share of attempts that failed, from 0 to 1. It leaves out names that do "
        "not exist, encrypted look-ups, and attempts during the device's own heavy traffic. It needs five devices with "
        "a failure, and is rounded to 0.02, from 10 devices to 0.01, and from 100 to 0.001.",
    ),
    **_bounds("failure_low", "failure_high", "failure_rate"),
    **{name: column for way in DIRECTIONS for name, column in _under_load(way).items()},
}
COLUMNS = KEYS | DIMENSIONS | MEDIANS | FURTHER


def columns_of(table: str, *, has_further: bool = True) -> list[str]:
    return [*KEYS, *TABLES[table].dimensions, *MEDIANS, *(FURTHER if has_further else ())]
