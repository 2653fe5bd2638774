-- Stores the names that a survey found, skipping devices that have been deleted since or are being deleted.
WITH held AS MATERIALIZED (
    SELECT id AS device_id FROM devices WHERE id IN (SELECT unnest(%(devices)s::integer[])) FOR KEY SHARE SKIP LOCKED
), found AS MATERIALIZED (
    SELECT * FROM unnest(
        %(device_id)s::integer[], %(dimension)s::text[], %(asn)s::bigint[], %(name)s::text[], %(country)s::text[],
        %(carrier_code)s::text[], %(first_stored)s::float8[], %(last_day)s::date[]
    ) AS found (device_id, dimension, asn, name, country, carrier_code, first_stored, last_day)
    JOIN held USING (device_id)
), undone AS (
    -- Remove the names that an undone import left. Enrolled devices keep theirs: they may have uploaded since.
    DELETE FROM network_names AS listed
    WHERE device_id IN (SELECT device_id FROM held EXCEPT SELECT device_id FROM enrolments) AND NOT EXISTS (
        SELECT FROM found
        WHERE (device_id, dimension, asn, name, country, carrier_code)
            = (listed.device_id, listed.dimension, listed.asn, listed.name, listed.country, listed.carrier_code)
    )
), added AS (
    INSERT INTO network_names AS listed
    SELECT device_id, dimension, asn, name, country, carrier_code, to_timestamp(first_stored), last_day
    FROM found
    ON CONFLICT ON CONSTRAINT network_names_pkey DO UPDATE
    SET first_stored = least(listed.first_stored, excluded.first_stored),
        last_day = greatest(listed.last_day, excluded.last_day)
)
INSERT INTO network_surveys
SELECT * FROM unnest(%(devices)s::integer[], %(imports)s::bigint[]) AS surveyed (device_id, imports)
JOIN held USING (device_id)
ON CONFLICT (device_id) DO UPDATE SET imports = excluded.imports
