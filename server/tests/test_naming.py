"""The rule that sorts stored names into networks, on its own."""

import os
import random

import pytest

from pingless.errors import PinglessError
from pingless.query.networks.naming import Claim, Correction, Stored, name_networks

ROUNDS = int(os.environ.get("NAMING_ROUNDS", "300"))
MADE_UP = range(1000, 2000)


def claim(name, asn=0, country="DE", devices=range(5), code="", at=1):
    uncounted = frozenset(devices).intersection(MADE_UP)
    return Claim(Stored(asn, name, country), code, dict.fromkeys(devices, at), uncounted)


def shown(claims, corrections=(), dimension="isp"):
    """Each claim's name, as a query's joins find it."""
    renames = name_networks(dimension, claims, corrections).renames()
    return [renames.get(each.stored) or renames.get(each.stored._replace(asn=0), each.stored.name) for each in claims]


CASES = {
    "a renamed AS": ([claim("OLD-AS", 1), claim("New Ltd", 1, devices=range(50), at=2)], ["OLD-AS"] * 2),
    "spellings": (
        [claim("Telefónica, S.A."), claim("TELEFONICA SA", devices=[9]), claim("Telefonica+")],
        ["Telefónica, S.A.", "Telefónica, S.A.", "Telefonica+"],
    ),
    "one brand in two countries": (
        [claim("Airtel", country="IN"), claim("Airtel", country="NG")],
        ["Airtel (IN)", "Airtel (NG)"],
    ),
    "the same with numbers": ([claim("Airtel", 1, "IN"), claim("Airtel", 2, "NG")], ["Airtel (IN)", "Airtel (NG)"]),
    "the same with only numbers": (
        [claim("Airtel", 1, ""), claim("Airtel", 2, ""), claim("Airtel", 0, "")],
        ["Airtel (AS1)", "Airtel (AS2)", "Airtel (country unknown)"],
    ),
    "an export that came back": (
        [claim("Airtel", country="IN"), claim("Airtel", country="NG"), claim("Airtel (IN)", country="IN", at=2)],
        ["Airtel (IN)", "Airtel (NG)", "Airtel (IN)"],
    ),
    "one AS in two countries": ([claim("Sky", 1, "US"), claim("Sky", 1, "CA"), claim("Sky", 0, "CA")], ["Sky"] * 3),
    "two systems of one ISP, one renamed": (
        [claim("Cable", 1), claim("Cable", 2), claim("Cable East", 2, at=2)],
        ["Cable"] * 3,
    ),
    "a row without a country": ([claim("Net", 1), claim("NET", country="", devices=[8])], ["Net"] * 2),
    "a brand, and later its AS": (
        [claim("Telekom", code="26201"), claim("Deutsche Telekom AG", 1, code="26201", at=2)],
        ["Telekom"] * 2,
    ),
    "an AS, and later its brand": (
        [claim("Deutsche Telekom AG", 1, code="26201"), claim("Telekom", code="26201", devices=[7], at=2)],
        ["Deutsche Telekom AG"] * 2,
    ),
    "a number, and later its name": ([claim("AS1", 1), claim("Net", 1, at=2), claim("", 1)], ["Net"] * 3),
    "only a number": ([claim("", 7)], ["AS7"]),
    "one device has another's carrier code": (
        [claim("Net", 1, code="26201"), claim("Brand", code="26203"), claim("Brand", devices=[9], code="26201")],
        ["Net", "Brand", "Brand"],
    ),
    "made-up devices tie a carrier's code to their own network": (
        [claim("Hoster", 6, devices=[9, *MADE_UP], code="26201", at=0), claim("Telekom", devices=[1], code="26201")],
        ["Hoster", "Telekom"],
    ),
    "made-up devices were first with a brand": (
        [claim("Telekom", devices=[9, *MADE_UP], code="26201", at=0), claim("Net", 1, code="26201")],
        ["Net"] * 2,
    ),
    "made-up devices have a namesake abroad": (
        [claim("Vodafone", devices=[1]), claim("Vodafone", country="IT", devices=MADE_UP, at=0)],
        ["Vodafone", "Vodafone (IT)"],
    ),
    "one device was first with a false name": ([claim("Lie", 1, devices=[9], at=0), claim("Net", 1)], ["Net"] * 2),
}


@pytest.mark.parametrize("case", CASES)
def test_one_isp_has_one_name_and_no_other_has_it(case):
    claims, expected = CASES[case]
    assert shown(claims) == expected
    assert shown(claims[::-1]) == expected[::-1]


def test_a_hosting_network_keeps_its_name_and_its_namesakes():
    claims = [claim("Cloud", 1, ""), claim("Cloud", 2, ""), claim("CLOUD-NET", 2, "", at=2), claim("cloud", 0, "", [1])]
    assert shown(claims, dimension="hosting") == ["Cloud"] * 4


REAL = [
    claim("Alpha", 1, code="26201"),
    claim("Beta", 2, devices=range(5, 10)),
    claim("Gamma", code="26203", devices=range(10, 15)),
]


def _lies(chance, devices):
    return [
        claim(
            chance.choice(["Alpha", "ALPHA", "Beta", "Gamma", "Lie", "AS1", ""]),
            chance.choice([0, 1, 2, 666]),
            chance.choice(["DE", "FR", ""]),
            chance.sample(devices, chance.randint(1, len(devices))),
            chance.choice(["", "26201", "26203"]),
            at=2,
        )
        for _ in range(chance.randint(1, 6))
    ]


def test_nothing_that_two_devices_claim_renames_or_merges_an_isp():
    chance = random.Random(1)
    for _ in range(ROUNDS):
        lies = _lies(chance, [98, 99])
        assert shown(REAL + lies)[:3] == ["Alpha", "Beta", "Gamma"], lies


def test_nor_does_anything_that_any_number_of_uncounted_devices_claimed_first():
    chance = random.Random(4)
    for _ in range(ROUNDS):
        lies = [lie._replace(devices=dict.fromkeys(lie.devices, 0)) for lie in _lies(chance, MADE_UP[:50])]
        assert shown(REAL + lies)[:3] == ["Alpha", "Beta", "Gamma"], lies


def test_no_number_of_later_claims_gives_a_numbered_isp_another_name():
    chance = random.Random(2)
    for _ in range(ROUNDS):
        lies = _lies(chance, range(100, 200))
        assert [name.split(" (")[0] for name in shown(REAL[:2] + lies)[:2]] == ["Alpha", "Beta"], lies


def test_every_stored_name_is_shown_as_its_network_and_no_two_networks_alike():
    chance = random.Random(3)
    for _ in range(ROUNDS):
        stored = {
            Stored(chance.randrange(4), chance.choice(["a", "A", "b", "c"]), chance.choice(["DE", "FR", ""]))
            for _ in range(chance.randint(1, 9))
        }
        claims = [
            Claim(each, chance.choice(["", "1"]), {device: chance.random() for device in range(chance.randint(1, 5))})
            for each in sorted(stored)
        ]
        parts = [Stored(chance.randint(1, 3), "", ""), Stored(0, chance.choice("aAb"), ""), Stored(0, "", "FR")]
        splits = [Correction([chance.choice(claims).stored], None, [part]) for part in parts if chance.random() < 0.3]
        networks = name_networks("isp", claims, splits).networks
        assert len({network.name for network in networks}) == len(networks)
        assert shown(claims, splits) == [next(each.name for each in networks if one in each.claims) for one in claims]


def test_corrections_apply_in_order_and_follow_a_network_that_gains_a_number():
    merge = Correction([Stored(2, "Beta", "DE"), Stored(0, "Gamma", "DE")], None)
    rename = Correction([Stored(0, "Gamma", "DE")], "Ours")
    gone = Correction([Stored(9, "Withdrawn", "")], "Nobody")
    later = [*REAL, claim("Gamma GmbH", 3, code="26203", at=2)]
    assert shown(later, [gone, merge]) == ["Alpha", "Beta", "Beta", "Beta"]
    assert shown(later, [merge, rename]) == ["Alpha", "Ours", "Ours", "Ours"]
    assert shown([*later, claim("Ours", 4, at=3)], [rename]) == ["Alpha", "Beta", "Ours", "Ours", "Ours (AS4)"]


@pytest.mark.parametrize(
    ("claims", "part", "expected"),
    [
        ([claim("Cable", 1), claim("Cable", 2)], Stored(2, "", ""), ["Cable (AS1)", "Cable (AS2)"]),
        ([claim("Sky", 1, "US"), claim("Sky", 1, "CA")], Stored(0, "", "CA"), ["Sky (US)", "Sky (CA)"]),
        ([claim("Host", 1), claim("Reseller", 1, at=0)], Stored(0, "Reseller", ""), ["Host", "Reseller"]),
        ([claim("Net", 1, code="1"), claim("Brand", code="1", at=2)], Stored(0, "Brand", ""), ["Net", "Brand"]),
    ],
)
def test_a_split_parts_what_the_rule_joined_and_later_corrections_find_each_side(claims, part, expected):
    assert len(set(shown(claims))) == 1
    split = Correction([claims[0].stored], None, [part])
    assert shown(claims, [split]) == expected
    names = [Correction([each.stored], name) for each, name in zip(claims, "XY", strict=True)]
    assert shown(claims, [split, *names]) == ["X", "Y"]
    assert shown(claims, [split, *names, Correction([each.stored for each in claims], None)]) == ["X", "X"]
    assert shown(claims[:1], [split._replace(name="Gone")]) == [claims[0].stored.name]


def test_a_filter_may_give_any_spelling_or_number():
    naming = name_networks("isp", [claim("Airtel", 1, "IN"), claim("Bharti", 1, "IN", at=2), claim("Airtel", 2, "NG")])
    assert [naming.resolve(text) for text in ("bharti", "AS1", "Airtel (IN)", "x")] == [*["Airtel (IN)"] * 3, "x"]
    assert naming.meant_by("Airtel") == ["Airtel (IN)", "Airtel (NG)"]
    with pytest.raises(PinglessError, match="more than one ISP"):
        naming.resolve("Airtel")
