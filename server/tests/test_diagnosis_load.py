"""What a diagnosis makes of load, and of encrypted look-ups."""

import pytest
from bench.server.plain_effects import Busy, Delay, Mark
from bench.server.scratch_studies import imported
from test_diagnosis_extents import I0, diagnosed, hour, study_with

from pingless.analysis import Filter, loaded_delay
from pingless.diagnosis import find_incidents
from pingless.incidents import messages
from pingless.incidents.matching import Episode, related
from pingless.service.web import questions

HEALTHY_QUEUES = Busy({}, 0.3, 20)
UPLOADS = I0 | {"load": "heavy", "load_direction": "upload"}


def test_a_queue_is_no_delay_and_its_finding_says_that_it_may_be_the_users_own():
    rows = study_with(HEALTHY_QUEUES, Delay(UPLOADS, 300))
    diagnosis = diagnosed(rows)
    (finding,) = diagnosis.findings
    assert finding.identity == ("load", "I0", None, "upload")
    assert finding.low_ms < 300 < finding.high_ms and finding.evidence.expected_ms == pytest.approx(20, abs=8)
    assert finding.sentence.startswith("While uploading, devices on I0 wait 3")
    assert "which the ISP may not have supplied" in finding.sentence and "users' own routers" in finding.sentence
    asked = [
        each for each in diagnosis.about(isp="I0", test="isp", extent="period") if each.symptom in ("load", "delay")
    ]
    assert {(each.symptom, each.measure, each.verdict) for each in asked} == {
        *(("delay", None, "clear"), ("load", "download", "clear"), ("load", "upload", "found"))
    }
    with imported(rows) as study:
        (added,) = loaded_delay(study, (), Filter(None).narrow(**finding.names))["added_ms"]
    assert added == pytest.approx(finding.excess_ms + finding.evidence.expected_ms, rel=0.05)


def test_an_isps_slow_days_are_no_queue_and_a_queue_that_begins_is_an_incident():
    queue = Delay({"isp": "I1", "load": "heavy", "day": range(8, 14)}, 300)
    with imported(study_with(HEALTHY_QUEUES, Delay(I0 | {"day": range(4, 8)}, 300), queue, attempts=200)) as study:
        slow, *queues = find_incidents(study)
    assert (slow.symptom, slow.isp) == ("delay", "I0")
    assert sorted(each.identity for each in queues) == [("load", "I1", None, way) for way in ("download", "upload")]
    assert all(abs(each.began - hour(192)).total_seconds() <= 12 * 3600 for each in queues)

    one, other = (Episode(each.began, None, None, each.to_dict()) for each in queues)
    assert (related([one], [one]), related([one], [other])) == ([(0, 0)], [])
    assert messages.subject(one.finding) == f"I1 ({queues[0].load_direction}), slow under load"
    assert questions.Finding.model_validate(one.finding).load_direction == queues[0].load_direction


@pytest.mark.parametrize(("slow", "cause"), [({}, "access"), ({"hosting": ["H0", "H1", "H2", "H3"]}, "isp_core")])
def test_the_handshake_with_an_isps_encrypted_resolver_shows_its_first_hop(slow, cause):
    handshakes = {"kind": "tcp", "domain": None, "app": "dns"}
    rows = study_with(Delay(I0 | slow, 100), Mark({"kind": "dns"}, handshakes))
    (finding,) = diagnosed(rows.assign(resolver_scope=rows["resolver"].map({"isp": "private"}))).findings
    assert (finding.cause, finding.isp, finding.kind) == (cause, "I0", None)
