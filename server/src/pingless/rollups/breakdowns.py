"""The groupings that are rolled up. Each becomes a view of its name."""

from typing import NamedTuple

from pingless.record.columns import KINDS


class Breakdown(NamedTuple):
    # The kinds of rows that it covers. `coverage` rows are stretches of measuring, and count their seconds.
    kinds: tuple[str, ...]
    keys: tuple[str, ...]
    metric: str = "rtt"

    @property
    def is_daily(self) -> bool:
        """Whether each group lies within a day. All time then has its months' groups, and stores none of its own."""
        return "day" in self.keys


_TCP, _DNS, _QUIC = ("tcp",), ("dns",), ("quic",)

BREAKDOWNS = {
    "activity": Breakdown(KINDS, ()),
    "activity_by_day": Breakdown(KINDS, ("day",)),
    "activity_by_country": Breakdown(KINDS, ("in_country",)),
    "activity_by_fate": Breakdown(KINDS, ("kind", "fate")),
    "measuring": Breakdown(("coverage",), ()),
    "measuring_by_day": Breakdown(("coverage",), ("day",)),
    "tcp": Breakdown(_TCP, ()),
    "tcp_by_day": Breakdown(_TCP, ("day",)),
    "tcp_by_week": Breakdown(_TCP, ("week",)),
    "tcp_by_hour": Breakdown(_TCP, ("local_weekday", "local_hour")),
    "tcp_by_ip_version": Breakdown(_TCP, ("ip_version",)),
    "tcp_by_isp": Breakdown(_TCP, ("isp",)),
    "tcp_by_isp_day": Breakdown(_TCP, ("isp", "day")),
    "tcp_by_isp_hour": Breakdown(_TCP, ("isp", "local_weekday", "local_hour")),
    "tcp_by_isp_hosting": Breakdown(_TCP, ("isp", "hosting")),
    "tcp_by_isp_ip_version": Breakdown(_TCP, ("isp", "ip_version")),
    "tcp_by_isp_network": Breakdown(_TCP, ("isp", "on_network", "on_radio")),
    "tcp_by_network": Breakdown(_TCP, ("on_network", "on_radio")),
    "tcp_by_hosting": Breakdown(_TCP, ("hosting",)),
    "tcp_by_app": Breakdown(_TCP, ("app",)),
    "tcp_by_app_week": Breakdown(_TCP, ("app", "week")),
    "tcp_by_app_isp": Breakdown(_TCP, ("app", "isp")),
    "tcp_by_app_hosting": Breakdown(_TCP, ("app", "hosting")),
    "tcp_by_app_domain": Breakdown(_TCP, ("app", "domain", "hosting")),
    "tcp_by_domain": Breakdown(_TCP, ("domain",)),
    "tcp_by_domain_week": Breakdown(_TCP, ("domain", "week")),
    "tcp_by_domain_isp": Breakdown(_TCP, ("domain", "isp")),
    "dns_by_isp": Breakdown(_DNS, ("isp", "resolver")),
    "dns_by_resolver": Breakdown(_DNS, ("resolver",)),
    "dns_by_network": Breakdown(_DNS, ("on_network", "on_radio")),
    "dns_by_day": Breakdown(_DNS, ("day",)),
    "tls_by_version": Breakdown(_TCP, ("tls_version", "tls_resumed"), "handshake"),
    "tls_by_hosting": Breakdown(_TCP, ("hosting",), "handshake"),
    "setup_by_kind": Breakdown((*_TCP, *_QUIC), ("kind", "tls_version", "tls_resumed"), "setup"),
    "quic_by_isp": Breakdown(_QUIC, ("isp",)),
}

# Keys that are also dashboard filters get another name, or the filter would apply to them.
RENAMED = {"in_country": "country", "on_network": "network", "on_radio": "radio"}
