"""The devices of a synthetic study: how much each measures, with which apps, and on which networks."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from pingless.record.columns import CHOICES
from pingless.simulation.catalogue import Catalogue
from pingless.simulation.scenario import Scenario
from pingless.simulation.world import COUNTRIES, ISPS

APPS_PER_DEVICE = 24

# Each device has these sessions. Away from home, a device is on a hotspot or else roaming.
HOME, MOBILE, FALLBACK, AWAY = range(4)
SESSIONS = 4

NETWORKS, RADIOS, RESOLVERS = CHOICES["network"], CHOICES["radio"], CHOICES["resolver"]
LOCAL, ISP, PUBLIC = range(3)

_RADIO_MS = np.array([520.0, 92.0, 42.0, 24.0])
_WIFI_MS = 18.0
_RADIO_KBPS = np.array([150.0, 4_000.0, 35_000.0, 150_000.0])
_WIFI_KBPS = 70_000.0


class Population:
    """The simulated devices. Arrays have a row for each and, if they describe a network, a column per session."""

    def __init__(self, scenario: Scenario, catalogue: Catalogue) -> None:
        self._random = random = np.random.default_rng([scenario.seed, 0])
        self.size = size = scenario.devices
        self.rows = random.permutation(_skewed_rows(scenario.rows, size))
        self.country = random.choice(len(COUNTRIES), size, p=[country.share for country in COUNTRIES])
        self.utc_offset_min = np.array([country.utc_offset_min for country in COUNTRIES])[self.country]

        # Most volunteers join late or leave early, though the heavy users stay.
        active_share = np.clip(random.uniform(0.4, 1.4, size) + self.rows / self.rows.mean() / 10, 0, 1)
        self.days = np.ceil(active_share * scenario.days).astype(np.int64)
        self.first_day = random.integers(0, scenario.days - self.days + 1)

        home, mobile = self._subscribe(cellular=False), self._subscribe(cellular=True)
        self.isp = np.column_stack([home, mobile, mobile, mobile])
        self._connect(home, mobile)
        self._choose_resolvers(home, mobile)
        self.has_ipv6 = random.random((size, SESSIONS)) < 0.55

        shape = (size, APPS_PER_DEVICE)
        self.apps = random.choice(len(catalogue.apps), shape, p=catalogue.popularity).astype(np.int16)
        fans = self._have("distant_apps", mobile)
        self.apps[fans] = random.choice(len(catalogue.apps), self.apps[fans].shape, p=catalogue.distant_popularity)

        # The share of its attempts that begin while it fills its link, and the queue that they then meet.
        self.heavy_share = random.beta(2, 22, size)
        self.queue_ms = random.lognormal(3, 0.5, (size, SESSIONS))
        self.downlink_kbps = np.where(self.cellular, _RADIO_KBPS[self.radio], _WIFI_KBPS)
        self.downlink_kbps *= random.lognormal(0, 0.6, (size, SESSIONS))
        # A home router does not offer DNS over TLS.
        self.has_private_dns = (random.random((size, 1)) < 0.12) & (self.resolver != LOCAL)

    def _have(self, trait: str, isp: NDArray[np.int64]) -> NDArray[np.bool_]:
        shares: NDArray[np.float64] = np.array([getattr(each, trait) for each in ISPS])[isp]
        return self._random.random(self.size) < shares

    def _subscribe(self, cellular: bool) -> NDArray[np.int64]:
        chosen = np.zeros(self.size, np.int64)
        for place, country in enumerate(COUNTRIES):
            shares = [isp.share * (isp.country == country.code and isp.cellular == cellular) for isp in ISPS]
            residents = self.country == place
            chosen[residents] = self._random.choice(len(ISPS), residents.sum(), p=shares)
        return chosen

    def _connect(self, home: NDArray[np.int64], mobile: NDArray[np.int64]) -> None:
        random, size = self._random, self.size
        usual = np.where(self._have("on_3g", mobile), 1, np.where(random.random(size) < 0.2, 3, 2))
        self.radio = np.column_stack([usual, usual, usual - 1, usual])
        self.roaming = np.zeros((size, SESSIONS), bool)
        self.roaming[:, AWAY] = random.random(size) < 0.4
        self.cellular = self.roaming.copy()
        self.cellular[:, [MOBILE, FALLBACK]] = True
        self.metered = np.ones((size, SESSIONS), bool)
        self.metered[:, HOME] = False

        weak = self._have("weak_wifi", home)
        self.signal_dbm = np.where(
            self.cellular, random.integers(-112, -75, (size, SESSIONS)), random.integers(-68, -38, (size, SESSIONS))
        )
        self.signal_dbm[weak, HOME] = random.integers(-90, -79, weak.sum())

        self.first_hop_ms = _RADIO_MS[self.radio]
        self.first_hop_ms[:, HOME] = _WIFI_MS
        self.first_hop_ms *= np.array([isp.first_hop_factor for isp in ISPS])[self.isp]
        self.first_hop_ms *= random.lognormal(0, 0.2, (size, SESSIONS))
        self.first_hop_ms[weak, HOME] += random.uniform(50, 140, weak.sum())
        self.first_hop_ms[:, AWAY] += np.where(self.roaming[:, AWAY], 170, 25)
        # Make the heaviest user slow, so that a pooled median would blame its ISP.
        self.first_hop_ms[self.rows.argmax()] += 250

        use = random.gamma([3.0, 2.6, 0.25, 0.2], size=(size, SESSIONS))
        self.cumulative_use = np.cumsum(use / use.sum(axis=1, keepdims=True), axis=1)[:, :-1]

    def _choose_resolvers(self, home: NDArray[np.int64], mobile: NDArray[np.int64]) -> None:
        draw = self._random.random(self.size)
        public, router = np.array([(isp.public_resolver, isp.router_resolver) for isp in ISPS])[home].T
        at_home = np.where(draw < public, PUBLIC, np.where(draw < public + router, LOCAL, ISP))
        outside = np.where(self._have("public_resolver", mobile), PUBLIC, ISP)
        self.resolver = np.column_stack([at_home, outside, outside, np.where(self.roaming[:, AWAY], outside, LOCAL)])


def _skewed_rows(rows: int, devices: int) -> NDArray[np.int64]:
    """Shares rows among devices as in MopEye's study, where about half had under 100 and a twentieth over 10,000."""
    least = max(1, min(40, rows // devices // 2))
    weights = np.exp(3.1 * np.minimum(ndtri((np.arange(devices) + 0.5) / devices), 2.3))
    ends = np.rint(np.cumsum(weights) / weights.sum() * (rows - least * devices)).astype(np.int64)
    return np.asarray(least + np.diff(ends, prepend=0))
