WITH old AS (
    -- A device that has enrolled since it was imported keeps what it has uploaded.
    SELECT id AS device_id, coalesce((enrolled_at AT TIME ZONE 'UTC')::date, 'infinity') AS own_since
    FROM unnest(%(old)s::integer[]) AS id LEFT JOIN enrolments ON device_id = id
), noted AS (
    SELECT device_id, day, last_day - day + 1 AS days, octet_length(hashes) / 8 AS rows FROM import_attempts
    WHERE import_id = ANY(%(leaving)s::integer[]) OR import_id = %(new)s AND device_id = ANY(%(of)s::integer[])
), days AS (
    SELECT device_id, day + generate_series(0, days - 1) AS day, rows / days + 1 AS rows FROM noted
    UNION ALL
    SELECT device_id, day, count(*)
    FROM old JOIN measurements USING (device_id), LATERAL (SELECT (time AT TIME ZONE 'UTC')::date AS day) AS utc
    WHERE cardinality(%(old)s::integer[]) > 0 AND day < own_since GROUP BY device_id, day
    UNION ALL
    SELECT device_id, day, h.rows FROM old JOIN archive_holdings AS h USING (device_id) JOIN archive_files ON id = file_id
    WHERE day < own_since
)
SELECT ((day - '1970-01-01')::bigint << 32) + device_id, sum(rows)::bigint FROM days GROUP BY device_id, day
