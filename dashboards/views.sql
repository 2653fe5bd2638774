-- What the dashboards and SQL Lab read, beside the breakdowns' views. A later release may add columns at the end.

-- The server fills in the columns, from schema/fields.toml.
CREATE OR REPLACE VIEW dashboards.attempts AS
SELECT {attempt_columns}
FROM measurements AS m
JOIN devices ON id = m.device_id
LEFT JOIN sessions AS s ON (s.device_id, s.session_id) = (m.device_id, m.session_id)
-- Each join is on a whole key, so PostgreSQL leaves it out of a query that does not read its name.
LEFT JOIN rollup_names AS host ON (host.device_id, host.dimension, host.asn, host.name, host.country)
    = (m.device_id, 'hosting', coalesce(hosting_asn, 0), coalesce(hosting, ''), '')
LEFT JOIN (
    SELECT device_id, session_id, name, n.country, min(shown_as) AS shown_as
    FROM rollup_names AS n JOIN sessions USING (device_id, asn) WHERE dimension = 'isp'
    GROUP BY device_id, session_id, name, n.country
) AS by_number ON (by_number.device_id, by_number.session_id, by_number.name, by_number.country)
    = (m.device_id, m.session_id, coalesce(m.isp, ''), coalesce(m.country, ''))
LEFT JOIN rollup_names AS by_name ON (by_name.device_id, by_name.dimension, by_name.asn, by_name.name, by_name.country)
    = (m.device_id, 'isp', 0, m.isp, coalesce(m.country, ''));
COMMENT ON VIEW dashboards.attempts IS
    'One row for each attempt that is not yet archived, with its session. Volunteers'' records stay within the team.';

CREATE OR REPLACE VIEW dashboards.choices AS
SELECT period, country, network, radio FROM rollup_choices
WHERE device_id NOT IN (SELECT device_id FROM dashboards.left_out);
COMMENT ON VIEW dashboards.choices IS 'The values that the four filters can take, once for each device that has data.';

CREATE OR REPLACE VIEW dashboards.findings AS
SELECT period, f.*
FROM rollup_diagnoses, jsonb_to_recordset(findings) AS f (
    cause text, isp text COLLATE "C", hosting text COLLATE "C", domain text COLLATE "C",
    excess_ms float8, low_ms float8, high_ms float8, devices integer, since date, sentence text, "check" text,
    symptom text, in_country text COLLATE "C", on_network text COLLATE "C", kind text, ip_version integer,
    app text COLLATE "C", app_version text COLLATE "C", local_hours integer[], until date, began timestamptz,
    ended timestamptz, share float8, rate float8, expected_rate float8, rate_low float8, rate_high float8, rank integer,
    load_direction text, attested_devices integer, holds_on_attested boolean, devices_to_overturn integer
);
COMMENT ON VIEW dashboards.findings IS 'What `pingless diagnose` finds in each period.';

CREATE OR REPLACE VIEW dashboards.tests AS
SELECT period, t.*
FROM rollup_diagnoses, jsonb_to_recordset(tests) AS t (
    test text, tested integer, inconclusive integer, few_devices integer, nothing_to_compare integer, few_days integer
);
COMMENT ON VIEW dashboards.tests IS 'How many subjects each test of a period covered, and how many it could not.';

-- No view has an invitation's code. The server fills in how the label is made.
CREATE OR REPLACE FUNCTION dashboards.invitation_label(code text) RETURNS text LANGUAGE sql STABLE
RETURN {invitation_label};

-- A cohort's members need have no rows in the period. So one that has lost a member is hidden until it is found anew.
CREATE OR REPLACE VIEW dashboards.suspect_cohorts AS
SELECT period, cohort, joined_in, first_joined, last_joined, dashboards.invitation_label(invitation) AS invitation, why,
    devices, attested, set_aside, app_overlap, time_spread
FROM rollup_diagnoses CROSS JOIN jsonb_to_recordset(cohorts) AS c (
    cohort text, joined_in text, first_joined date, last_joined date, invitation text, why text, devices integer,
    attested integer, app_overlap float8, time_spread float8
)
JOIN (
    SELECT cohort, count(*) AS members, count(aside.device_id)::integer AS set_aside
    FROM cohort_members LEFT JOIN devices_set_aside AS aside USING (device_id) GROUP BY cohort
) AS present USING (cohort)
WHERE members >= devices;
COMMENT ON VIEW dashboards.suspect_cohorts IS 'What `pingless cohorts` lists for each period.';

CREATE OR REPLACE VIEW dashboards.proxies AS
SELECT period, unnest(proxied_isps) COLLATE "C" AS isp FROM rollup_periods;
COMMENT ON VIEW dashboards.proxies IS 'The ISPs on which a proxy answers the SYN, whose connect times no figure by ISP uses.';

CREATE OR REPLACE VIEW dashboards.about AS
SELECT period, since, until,
    coalesce((SELECT name FROM study_settings ORDER BY id DESC LIMIT 1), 'Pingless trial') AS study,
    (SELECT array_agg(DISTINCT source) FROM devices WHERE id NOT IN (SELECT device_id FROM dashboards.left_out)) AS sources,
    (SELECT string_agg(DISTINCT attribution, ' ') FROM lookup_sources WHERE attribution <> '') AS credits,
    coalesce(p.refreshed_at, (SELECT refreshed_at FROM rollup_state WHERE is_finished)) AS refreshed_at,
    (
        SELECT count(*) FROM (
            SELECT device_id FROM rollup_parts AS part WHERE part.period = periods.period AND is_stale
            UNION SELECT device_id FROM rollup_changes WHERE (last_day < since OR first_day > until) IS NOT TRUE
            UNION (SELECT id FROM devices EXCEPT SELECT device_id FROM rollup_devices)
        ) AS behind
    ) AS devices_behind,
    d.diagnosed_at,
    coalesce(p.refreshed_at < (SELECT refreshed_at FROM rollup_state WHERE is_finished), false) AS figures_wait,
    coalesce(d.diagnosed_at < (SELECT refreshed_at FROM rollup_state WHERE is_finished), false) AS findings_wait
FROM (SELECT 'All time' AS period UNION SELECT period FROM rollup_periods) AS periods
LEFT JOIN rollup_periods AS p USING (period)
LEFT JOIN rollup_diagnoses AS d USING (period);
COMMENT ON VIEW dashboards.about IS 'Each period''s days, where the data is from, and how current the figures are.';

CREATE OR REPLACE VIEW dashboards.incidents AS
SELECT id, status, began, ended, data_until, merged_into, found_at, revised_at, sources,
    concat_ws(' to ', isp, coalesce(domain, hosting), app || ' ' || app_version) AS subject, f.*
FROM incidents LEFT JOIN jsonb_to_record(finding) AS f (
    cause text, symptom text, isp text COLLATE "C", hosting text COLLATE "C", domain text COLLATE "C",
    app text COLLATE "C", app_version text COLLATE "C", kind text, ip_version integer, share float8,
    excess_ms float8, low_ms float8, high_ms float8, rate float8, rate_low float8, rate_high float8, expected_rate float8,
    devices integer, sentence text, "check" text
) ON true;
COMMENT ON VIEW dashboards.incidents IS 'What `pingless incidents` lists, with the retracted and merged ones.';

CREATE OR REPLACE VIEW dashboards.incident_refresh AS SELECT refreshed_at FROM incident_state;
COMMENT ON VIEW dashboards.incident_refresh IS 'The incidents cover what was stored by this time.';

CREATE OR REPLACE FUNCTION dashboards.party(app text, domain text) RETURNS text
LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT
RETURN party_of(app, domain)::text;
