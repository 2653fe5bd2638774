-- Lists the names in one upload. Most are listed already, and then nothing is written or locked.
WITH first_upload AS (
    INSERT INTO network_surveys
    SELECT device_id, 0 FROM enrolments WHERE device_id = %(device_id)s AND highest_batch = 0
    ON CONFLICT DO NOTHING
)
INSERT INTO network_names AS listed
SELECT %(device_id)s, dimension, asn, name, country, carrier_code, now(), DATE 'epoch' + day
FROM json_to_recordset(%(names)s::json)
    AS sent (dimension text, asn bigint, name text, country text, carrier_code text, day integer)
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
ON CONFLICT ON CONSTRAINT network_names_pkey DO UPDATE SET last_day = excluded.last_day
