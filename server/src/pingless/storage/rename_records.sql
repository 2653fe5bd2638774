-- Gives the last week's records of some sessions the ISP that the sessions have now. The bound on time keeps this from
-- reading all that the device has ever sent.
WITH changed AS (
    -- All the coverage of these sessions has a new country too.
    INSERT INTO rollup_changes
    SELECT
        %(device_id)s,
        (least(min(start), now() - interval '7 days') AT TIME ZONE 'UTC')::date,
        (greatest(max(start), now()) AT TIME ZONE 'UTC')::date
    FROM coverage
    WHERE device_id = %(device_id)s AND session_id = ANY (%(named)s)
    HAVING EXISTS (SELECT FROM rollup_state)
)
UPDATE measurements AS m
SET isp = s.isp, country = s.country, isp_grade = s.isp_grade,
    resolver = CASE WHEN m.resolver = 'public' AND m.hosting_asn = s.asn THEN 'isp' ELSE m.resolver END
FROM sessions AS s
WHERE s.device_id = %(device_id)s AND s.session_id = ANY (%(latest)s)
    AND m.device_id = %(device_id)s AND m.session_id = s.session_id AND m.time > now() - interval '7 days'
