"""How many distinct names one device can add."""

import random

import numpy as np
from phones import Phone, make_batch

from pingless.ingest.keys import StudyKeys
from pingless.ingest.vocabulary import BOUNDS, Vocabulary
from pingless.v1.batch_pb2 import App
from pingless.v1.record_pb2 import OWNER_KIND_APP


def of_apps(numbers, number):
    apps = [App(name=f"app{each}", version="1", kind=OWNER_KIND_APP) for each in numbers]
    return make_batch(len(apps), number, {"app": range(1, len(apps) + 1)}, apps=apps)


def test_past_the_bound_records_are_kept_without_new_names_until_30_days_are_over(server, db):
    def stored():
        return tuple(
            db.execute("SELECT count(DISTINCT app) AS apps, count(app) AS named FROM measurements").fetchone().values()
        )

    phone = Phone(server).enrol()
    assert phone.upload(of_apps(range(400), 1)) == (1, 400, 0)
    assert phone.upload(of_apps(range(1000), 2)) == (2, 1000, 0)
    assert stored() == (500, 900)
    phone.upload(of_apps([0, 5000], 3))
    Phone(server).enrol().upload(of_apps([6000], 1))
    assert stored() == (501, 902)
    db.execute("UPDATE device_names SET since = since - 30")
    phone.upload(of_apps([5000], 4))
    assert stored() == (502, 903)


def test_each_kind_has_its_own_bound_and_a_name_once_taken_always_is():
    chance, keys = random.Random(1), StudyKeys(bytes(32), b"key")
    stored, offered, taken = b"", {field: set() for field in BOUNDS}, {field: set() for field in BOUNDS}
    for _ in range(30):
        vocabulary = Vocabulary(keys, b"device", stored)
        for field, bound in BOUNDS.items():
            names = [str(chance.randrange(2 * bound)) for _ in range(bound // 20)]
            admitted = set(vocabulary.admitted(field, np.arange(len(names) + 1), [*names, "unused"])) - {None, "unused"}
            assert admitted >= taken[field].intersection(names)
            offered[field].update(names)
            taken[field] |= admitted
            # Two of 20,000 names may share a hash.
            assert 0 <= len(taken[field]) - min(bound, len(offered[field])) <= bound // 5000
        stored = vocabulary.grown or stored
    assert len(stored) == 4 * sum(BOUNDS.values())
