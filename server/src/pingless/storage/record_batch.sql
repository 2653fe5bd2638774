-- One statement, because a round trip costs as much as a hundred records. A session that spans batches comes with each.
WITH written AS (
    INSERT INTO sessions AS stored
    SELECT DISTINCT ON (session_id) * FROM json_populate_recordset(NULL::sessions, %(sessions)s::json)
    ORDER BY session_id, asn
    ON CONFLICT (device_id, session_id) DO UPDATE
    SET asn = excluded.asn, isp = excluded.isp, country = coalesce(excluded.country, stored.country)
    WHERE stored.asn IS NULL AND excluded.asn IS NOT NULL
    -- Only a row that this statement has updated has an xmax.
    RETURNING session_id, xmax <> 0 AS named_late
), new_coverage AS (
    INSERT INTO coverage SELECT * FROM json_populate_recordset(NULL::coverage, %(coverage)s::json)
), new_batch AS (
    INSERT INTO batches (device_id, number, agent_version, stored_records, rejected_records, dropped_records)
    VALUES (%(device_id)s, %(number)s, %(agent_version)s, %(stored)s, %(rejected)s, %(dropped)s)
), changed AS (
    -- A session that is named late changes its last week's records, and the country of all its coverage.
    INSERT INTO rollup_changes
    SELECT %(device_id)s, (min(time) AT TIME ZONE 'UTC')::date, (max(time) AT TIME ZONE 'UTC')::date
    FROM (
        SELECT to_timestamp(unnest(%(span_s)s::bigint[])) AS time
        UNION ALL SELECT unnest(ARRAY[now() - interval '7 days', now()]) FROM written WHERE named_late
        UNION ALL SELECT start FROM coverage
        WHERE EXISTS (SELECT FROM written WHERE named_late)
            AND device_id = %(device_id)s AND session_id IN (SELECT session_id FROM written WHERE named_late)
    ) AS times
    HAVING count(*) > 0 AND EXISTS (SELECT FROM rollup_state)
), advanced AS (
    UPDATE enrolments SET highest_batch = %(number)s WHERE device_id = %(device_id)s
)
SELECT session_id FROM written WHERE named_late
