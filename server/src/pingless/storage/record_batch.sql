-- Stores all of a batch but its measurements, and returns the earlier sessions to which it has given an ISP. It is one
-- statement, because a round trip costs as much as a hundred records. A session that spans batches comes with each.
WITH advanced AS (
    UPDATE enrolments
    SET highest_batch = %(number)s,
        upload_days = upload_days + (coalesce(last_upload_day, '-infinity') < day IS TRUE)::integer,
        last_upload_day = greatest(last_upload_day, day)
    FROM (SELECT CASE WHEN %(stored)s > 0 THEN (now() AT TIME ZONE 'UTC')::date END) AS uploaded (day)
    WHERE device_id = %(device_id)s
), new_batch AS (
    INSERT INTO batches (device_id, number, agent_version, stored_records, rejected_records, dropped_records)
    VALUES (%(device_id)s, %(number)s, %(agent_version)s, %(stored)s, %(rejected)s, %(dropped)s)
), written AS (
    INSERT INTO sessions AS stored
    SELECT DISTINCT ON (session_id) * FROM json_populate_recordset(NULL::sessions, %(sessions)s::json)
    ORDER BY session_id, asn, isp_grade
    ON CONFLICT (device_id, session_id) DO UPDATE
    SET asn = excluded.asn, isp = excluded.isp, country = excluded.country, isp_grade = excluded.isp_grade
    WHERE stored.asn IS NULL AND excluded.asn IS NOT NULL
    -- Only a row that this statement has updated has an xmax.
    RETURNING session_id, xmax <> 0 AS named_late
), new_coverage AS (
    INSERT INTO coverage SELECT * FROM json_populate_recordset(NULL::coverage, %(coverage)s::json)
), new_blocks AS (
    INSERT INTO device_blocks (device_id, asn, mark, is_first)
    SELECT %(device_id)s, asn, mark, false FROM json_to_recordset(%(blocks)s::json) AS seen (asn bigint, mark integer)
    ON CONFLICT DO NOTHING
), new_hashes AS (
    INSERT INTO device_names AS stored (device_id, hashes)
    SELECT %(device_id)s, decode(%(name_hashes)s::text, 'hex') WHERE %(name_hashes)s::text IS NOT NULL
    ON CONFLICT (device_id) DO UPDATE
    SET hashes = excluded.hashes,
        since = CASE WHEN stored.since > current_date - %(name_days)s::integer THEN stored.since ELSE excluded.since END
), changed AS (
    INSERT INTO rollup_changes
    SELECT %(device_id)s, DATE 'epoch' + %(first_day)s::integer, DATE 'epoch' + %(last_day)s::integer
    WHERE %(first_day)s::integer IS NOT NULL AND EXISTS (SELECT FROM rollup_state)
), first_upload AS (
    INSERT INTO network_surveys SELECT %(device_id)s, 0 WHERE %(is_first)s ON CONFLICT DO NOTHING
), new_names AS (
    -- Most are listed already, and then nothing is written or locked.
    INSERT INTO network_names
    SELECT %(device_id)s, dimension, asn, name, country, carrier_code, now(), DATE 'epoch' + day, by_carrier_code
    FROM json_to_recordset(%(names)s::json)
        AS sent (
            dimension text, asn bigint, name text, country text, carrier_code text, day integer, by_carrier_code boolean
        )
    LEFT JOIN LATERAL (
        SELECT last_day FROM network_names
        WHERE (device_id, dimension, asn, name, country, carrier_code)
            = (%(device_id)s, sent.dimension, sent.asn, sent.name, sent.country, sent.carrier_code)
        LIMIT 1
    ) AS known ON true
    WHERE CASE
        WHEN last_day IS NOT NULL THEN last_day < DATE 'epoch' + day
        WHEN dimension = 'hosting' THEN true
        ELSE (SELECT count(*) FROM network_names WHERE device_id = %(device_id)s AND dimension = 'isp') < %(most_isps)s
    END
    ON CONFLICT ON CONSTRAINT network_names_pkey DO UPDATE
    SET last_day = excluded.last_day, by_carrier_code = excluded.by_carrier_code
)
SELECT session_id FROM written WHERE named_late
