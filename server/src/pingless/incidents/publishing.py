"""Makes an incident fit for anyone to read."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

from pingless.diagnosis import find_incidents
from pingless.disclosure.public_findings import public_finding
from pingless.errors import PinglessError
from pingless.incidents import store
from pingless.incidents.matching import Episode, midnight, related
from pingless.incidents.revising import STANDING
from pingless.incidents.stitching import WEEK, window
from pingless.incidents.weeks import monday_of
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.record.names import quote
from pingless.storage.database import Database


def public_incident(database: Database, incident_id: str) -> dict[str, Any]:
    """Finds it again in the data, since what is stored of it has exact figures in its words.

    So nothing is published on the evidence of records that have been deleted since.
    """
    with database.connect() as connection:
        known = store.incidents(connection, "id = %(id)s", id=incident_id)
    if not known:
        raise PinglessError(f"no incident has the id {quote(incident_id)}: `pingless incidents` lists them")
    (incident,) = known
    if incident.status not in STANDING:
        raise PinglessError(f"the incident {incident_id} is {incident.status}")
    # As when it was stitched together, the latest week that sees it gives its figures.
    monday = monday_of((incident.reach - timedelta(hours=1)).date())
    with Study.of(database) as study, study.counting():
        while monday >= monday_of(incident.began.date()):
            first, last = window(monday)
            findings = find_incidents(study, Filter(None, first, last))
            episodes = [Episode(each.began or midnight(first), each.ended, last, each.to_dict()) for each in findings]
            for _, place in related([incident], episodes):
                whole = replace(findings[place], began=incident.began, ended=incident.ended)
                return public_finding(study, Filter(None, min(first, incident.began.date()), last), whole)
            monday -= WEEK
    raise PinglessError(f"the data no longer shows the incident {incident_id}: run `pingless incidents refresh`")
