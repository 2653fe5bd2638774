"""The troubles that can be planted in a simulation."""

from dataclasses import KW_ONLY, dataclass

from pingless.errors import PinglessError

# The names that each cause needs.
_SUBJECTS = {
    "hosting": ("hosting",),
    "isp_core": ("isp",),
    "access": ("isp",),
    "isp": ("isp",),
    "resolver": ("isp",),
    "domain": ("domain", "hosting"),
    "peering": ("hosting", "isp"),
    "mapping": ("hosting", "isp"),
    "release": ("app", "app_version"),
}
# The sizes that each symptom needs.
_SIZES = {
    "delay": ("excess_ms",),
    "tail": ("excess_ms", "excess_rate"),
    "loss": ("excess_rate",),
    "failures": ("excess_rate",),
    "load": ("excess_ms",),
}
_STAGES = ("dns", "connect", "tls")


@dataclass(frozen=True)
class Fault:
    """A planted trouble: a symptom of some size, at a subject, over an extent. Fields are named as in a finding.

    The subject is the `cause` with its names. A `delay` adds `excess_ms` to each round trip that it touches, and a
    `tail` adds about that much to a share `excess_rate` of them. That share is sent again in `loss`, and times out in
    `failures`. A `load` is a queue that adds about `excess_ms` while a device's own traffic fills the link.
    """

    cause: str
    excess_ms: float = 0.0
    isp: str | None = None
    hosting: str | None = None
    # With a cause that needs no domain, this confines the fault to it.
    domain: str | None = None
    # The share of the study's days that pass before it begins.
    onset: float = 0.0
    _: KW_ONLY
    symptom: str = "delay"
    excess_rate: float = 0.0
    app: str | None = None
    # The release that brings the fault, which later ones keep.
    app_version: str | None = None
    # What a release slows: "dns", "connect" or "tls".
    stage: str = "connect"
    country: str | None = None
    kind: str | None = None
    ip_version: int | None = None
    # The first and the last local hour of each day.
    local_hours: tuple[int, int] | None = None
    # The UTC hour at which it begins on its first day, and how many hours it lasts if it ends.
    onset_hour: int = 0
    hours: int | None = None
    # The share of the devices that have it.
    share: float | None = None
    # Confines a `load` to "download" or "upload".
    load_direction: str | None = None

    def __post_init__(self) -> None:
        for name, choices in (("cause", _SUBJECTS), ("symptom", _SIZES), ("stage", _STAGES)):
            if getattr(self, name) not in choices:
                raise PinglessError(f"{getattr(self, name)!r} is not one of {', '.join(choices)}")
        subject, sizes = _SUBJECTS[self.cause], _SIZES[self.symptom]
        named = {name for name in ("isp", "hosting", "app", "app_version") if getattr(self, name)}
        if named | ({"domain"} & set(subject) if self.domain else set()) != set(subject):
            raise PinglessError(f"a fault of cause {self.cause} names {' and '.join(subject)} only")
        sized = tuple(name for name in ("excess_ms", "excess_rate") if getattr(self, name))
        if sized != sizes and (sized or self.symptom != "delay"):
            raise PinglessError(f"the size of the symptom {self.symptom} is given by {' and '.join(sizes)} only")
        if not (self.excess_ms >= 0 and 0 <= self.onset < 1):
            raise PinglessError("a fault needs an excess of 0 ms or more, and an onset from 0 to below 1")
        if not (0 <= self.excess_rate <= 1 and (self.share is None or 0 < self.share <= 1)):
            raise PinglessError("a fault's excess_rate and share are from 0 to 1")
        if not all(hour in range(24) for hour in (self.onset_hour, *(self.local_hours or ()))):
            raise PinglessError("an hour of the day is from 0 to 23")
        if self.hours is not None and self.hours < 1:
            raise PinglessError("a fault lasts an hour or more")
        if self.stage != "connect" and (self.cause, self.symptom) != ("release", "delay"):
            raise PinglessError("only a release's delay has a stage")
        if self.symptom == "load" and self.cause != "access":
            raise PinglessError("the symptom load has the cause access")
        if self.load_direction and self.symptom != "load":
            raise PinglessError("only the symptom load has a load_direction")


# What a scenario has unless it is given others.
FAULTS = (
    Fault("hosting", 180, hosting="Farrowgate Hosting"),
    Fault("isp_core", 160, isp="Jorvani Mobile"),
    Fault("access", 90, isp="Orrowick Mobile"),
    Fault("isp", 100, isp="Hollowmere Net"),
    Fault("resolver", 120, isp="Brindlecom Wireless", onset=0.25),
    Fault("domain", 150, hosting="Nimbrel Cloud", domain="api.marvelo.example", onset=0.25),
    Fault("peering", 130, isp="Elvantis Broadband", hosting="Pyrellon Cloud"),
)

# One of each kind. No two can be mistaken for each other, so any of them can be planted together.
TROUBLES = {
    **{fault.cause: fault for fault in FAULTS},
    "evening": Fault("access", 120, isp="Fenwhistle Fibre", local_hours=(19, 22)),
    "incident": Fault("isp_core", 200, isp="Quarrendel Wireless", onset=0.5, onset_hour=9, hours=36),
    "ongoing": Fault("access", 150, isp="Kestrava Mobile", onset=0.9, onset_hour=6),
    "outage": Fault(
        "access", isp="Pellandry Mobile", symptom="failures", excess_rate=0.8, onset=0.65, onset_hour=8, hours=60
    ),
    "quic-block": Fault("isp_core", isp="Lumbrisa Wireless", symptom="failures", excess_rate=0.95, kind="quic"),
    "domain-block": Fault(
        "isp_core", isp="Mirathel Broadband", domain="cdn.quillo.example", symptom="failures", excess_rate=0.95
    ),
    "resolver-failure": Fault("resolver", isp="Dunmarrow Wireless", symptom="failures", excess_rate=0.2),
    "loss": Fault("access", isp="Nandervo Fibre", symptom="loss", excess_rate=0.15),
    "tail": Fault("access", 900, isp="Corvessa Mobile", symptom="tail", excess_rate=0.2),
    "ipv6": Fault("isp_core", 120, isp="Rushenby Broadband", ip_version=6),
    "country": Fault("hosting", 140, hosting="Thornaquill Compute", country="IN"),
    "share": Fault("access", 150, isp="Avelorn Mobile", share=0.35),
    "mapping": Fault("mapping", 110, isp="Sallowen Fibre", hosting="Ostrelyne CDN"),
    "release": Fault("release", 120, app="example.vantrel.video", app_version="2.2.0"),
    "release-dns": Fault("release", 120, app="example.pindrel.maps", app_version="5.2.0", stage="dns"),
    "release-tls": Fault("release", 120, app="example.sorvane.music", app_version="6.2.0", stage="tls"),
    "bufferbloat": Fault("access", 400, isp="Rushenby Broadband", symptom="load", load_direction="download"),
}
