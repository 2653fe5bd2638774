SELECT day::text AS day, tenths(chart.value) AS value, tenths(low) AS low, tenths(high) AS high, ' ms' AS unit, devices,
    tenths(peers.value) AS peers, max(peers.name) OVER () AS peers_are, place, label, incidents, incident_seen,
    axis_end(max(greatest(chart.value, peers.value, least(coalesce(high, 0), 1.5 * chart.value))) OVER ()) AS axis_end
FROM calendar((SELECT min(day) FROM chart WHERE devices > 0), (SELECT max(day) FROM chart WHERE devices > 0), {days})
LEFT JOIN chart USING (day) LEFT JOIN peers USING (day)
-- A lapsed incident had no end, so its mark must not seem to give it one.
CROSS JOIN LATERAL (
    SELECT string_agg(concat(subject, ': ', trouble, CASE status WHEN 'lapsed' THEN ', no end seen' END), '. ') AS incidents,
        bool_or(until > day) AS incident_seen
    FROM marked WHERE since < day + {days} AND (until > day OR status = 'lapsed')
) AS marks
