"""How findings from overlapping windows become incidents, and how later ones revise them. No database is needed."""

from datetime import UTC, date, datetime, timedelta

from pingless.diagnosis import FIELDS
from pingless.incidents.revising import revise
from pingless.incidents.stitching import Week, stitch, window

MONDAY = date(2025, 3, 3)


def hour(number):
    return datetime(2025, 3, 3, tzinfo=UTC) + timedelta(hours=number)


def found(began, ended=None, **fields):
    times = {name: at if at is None else hour(at).isoformat() for name, at in (("began", began), ("ended", ended))}
    return dict.fromkeys(FIELDS) | {"symptom": "delay", "cause": "isp", "isp": "A"} | times | fields


def revised(known, *weeks, **options):
    """Takes each week's findings, from that of `MONDAY` on. Every window is full of data."""
    mondays = [MONDAY + timedelta(7 * place) for place in range(len(weeks))]
    examined = [Week(monday, window(monday)[1], findings) for monday, findings in zip(mondays, weeks, strict=True)]
    return revise(known, stitch(examined), ["agent"], examined[-1].data_until, **options)


def brief(incidents):
    return [(each.id, each.status, each.began, each.ended) for each in incidents]


def test_an_incident_keeps_its_id_as_its_hours_symptom_and_subject_are_refined():
    (first,) = revised([], [found(10, symptom="tail")])
    assert first.status == "open"
    (second,) = revised([first], [found(7, 20, cause="peering", hosting="H", ip_version=6)])
    assert brief([second]) == [(first.id, "closed", hour(7), hour(20))]
    assert revised([second], [second.finding]) == [second]


def test_other_subjects_parts_and_times_are_other_incidents():
    (first,) = revised([], [found(10, 20, kind="quic")])
    others = [found(10, 20, isp="B"), found(10, 20, kind="dns"), found(40, 50), found(10, 20, isp=None, hosting="H")]
    now = revised([first], others)
    assert len({each.id for each in now}) == 5
    assert [each.id for each in now if each.status == "retracted"] == [first.id]


def test_two_symptoms_of_one_isp_do_not_swap_ids():
    slow, failing = revised([], [found(10), found(11, symptom="failures")])
    now = revised([slow, failing], [found(10, symptom="failures"), found(11)])
    assert {each.finding["symptom"]: each.id for each in now} == {"delay": slow.id, "failures": failing.id}


def test_incidents_merge_part_and_come_back_under_their_own_ids():
    routes = [found(10, cause="peering", hosting="H"), found(12, cause="peering", isp="B", hosting="H")]
    one, other = known = revised([], routes)
    known = revised(known, [found(10, cause="hosting", isp=None, hosting="H")])
    assert [(each.status, each.merged_into) for each in known] == [("open", None), ("merged", one.id)]
    known = revised(known, [])
    assert [each.status for each in known] == ["retracted", "merged"]
    assert revised(known, routes) == [one, other]


def test_a_trouble_that_several_windows_see_is_one_incident():
    closed = found(10, 20, isp="B")
    weeks = [closed, found(160), found(190, 195, isp="C")], [closed, found(161), found(191, 195, isp="C")]
    incidents = revised([], *weeks, [closed, found(None, 400), found(None, 300, isp="D")])
    assert [(each.finding["isp"], each.began, each.ended) for each in incidents] == [
        ("B", hour(10), hour(20)),
        ("A", hour(161), hour(400)),
        ("C", hour(191), hour(195)),
    ]


def test_a_trouble_that_its_own_week_took_for_ended_is_not_a_second_incident_in_the_next():
    (incident,) = revised([], [found(100, 150)])
    assert brief(revised([incident], [found(100, 150)], [found(100, 300)])) == [
        (incident.id, "closed", hour(100), hour(300))
    ]
    assert revised([incident], [found(100, 150)], [found(110, 140)]) == [incident]


def test_a_trouble_that_the_windows_lose_sight_of_lapses_and_is_not_closed():
    (incident,) = revised([], [found(100)], [found(100)])
    assert incident.status == "open"
    assert brief(revised([incident], [found(100)], [found(100)], [], [])) == [(incident.id, "lapsed", hour(100), None)]
    # Its devices were silent, and have come back well.
    assert revised([incident], [found(100)], [found(100)], [found(100, 110)])[0].status == "closed"


def test_losing_its_baseline_to_retention_does_not_retract_an_incident():
    known = revised([], [found(10, 20), found(30, isp="B"), found(100, 110, isp="C")])
    now = revised(known, [], baseline_from=MONDAY + timedelta(3))
    assert [(each.status, each.finding is None) for each in now] == [
        ("closed", True),
        ("lapsed", True),
        ("retracted", False),
    ]
    assert revised(now, [found(11, 20)], baseline_from=MONDAY + timedelta(4)) == now
