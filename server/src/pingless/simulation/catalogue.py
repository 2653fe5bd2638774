"""The apps of a synthetic study and the domains that they talk to. These are the same for every seed."""

import itertools

import numpy as np

from pingless.simulation.world import DISTANT_HOSTINGS, HOSTINGS

_MOST_APPS = 6266
DOMAINS_PER_APP = 4
_HOSTS = ("api", "cdn", "img", "auth")
_NOUNS = ("chat", "video", "news", "shop", "maps", "music", "games", "photos", "weather", "bank", "mail", "travel")
_SERVICES = ("ads", "metrics", "crash", "push")
THIRD_PARTIES = 24

# The most used apps' makers, and the hosting network of each of their domains, as indexes into HOSTINGS.
_LEADERS = {
    "quillo": (5, 1, 5, 5),
    "vantrel": (2, 1, 3, 2),
    "marvelo": (0, 1, 0, 0),
    "ostwick": (4, 3, 4, 4),
    "pindrel": (2, 2, 2, 0),
    "sorvane": (0, 3, 1, 0),
    "tumbrio": (6, 1, 6, 6),
    "welkiro": (7, 7, 3, 7),
}


class Catalogue:
    """The apps and domains. App `a` owns the domains from `a * DOMAINS_PER_APP`, and third parties' come last."""

    def __init__(self, devices: int) -> None:
        count = min(max(devices * 8 // 3, 40), _MOST_APPS)
        makers = [*_LEADERS, *_words(count - len(_LEADERS) + THIRD_PARTIES)]
        self.apps = [f"example.{maker}.{noun}" for maker, noun in zip(makers[:count], itertools.cycle(_NOUNS))]
        self.domains = [
            *(f"{host}.{maker}.example" for maker in makers[:count] for host in _HOSTS),
            *(f"{service}.{maker}.example" for maker, service in zip(makers[count:], itertools.cycle(_SERVICES))),
        ]
        self.makes_calls = np.array([app.endswith(".chat") for app in self.apps])
        self.first_third_party = count * DOMAINS_PER_APP
        self.popularity = 1 / np.arange(2, count + 2) ** 1.25
        self.popularity /= self.popularity.sum()

        # A row of draws for each domain, so that a domain is the same in a study of any size.
        own = np.random.default_rng(0).random((self.first_third_party, 6))
        draws = np.vstack([own, np.random.default_rng(1).random((THIRD_PARTIES, 6))]).T
        self.hosting = np.searchsorted(np.cumsum([hosting.share for hosting in HOSTINGS])[:-1], draws[0])
        self.hosting[: len(_LEADERS) * DOMAINS_PER_APP] = np.concatenate(list(_LEADERS.values()))
        self.distance_ms = np.array([hosting.distance_ms for hosting in HOSTINGS])[self.hosting] + 6 * (draws[1] - 0.5)
        self.has_ipv6 = draws[2] < 0.55
        self.has_quic = draws[3] < 0.3
        self.tls_1_3_share = np.where(self.has_quic | (draws[4] < 0.7), 0.85, 0.0)
        self.is_plain = ~self.has_quic & (draws[5] < 0.04)

        distant = [place for place, hosting in enumerate(HOSTINGS) if hosting.name in DISTANT_HOSTINGS]
        is_distant = np.isin(self.hosting[: self.first_third_party : DOMAINS_PER_APP], distant)
        self.distant_popularity = self.popularity * np.where(is_distant, 8, 1)
        self.distant_popularity /= self.distant_popularity.sum()


def _words(count: int) -> list[str]:
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    base = len(syllables)
    # A stride that shares no factor with the base visits no word twice.
    numbers = ((n + 1) * 104_729 % base**3 for n in range(count))
    return [f"{syllables[n % base]}{syllables[n // base % base]}l{syllables[n // base**2]}x" for n in numbers]
