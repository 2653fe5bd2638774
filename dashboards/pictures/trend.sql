SELECT day::text AS day, tenths(chart.value) AS value, tenths(low) AS low, tenths(high) AS high, ' ms' AS unit, devices,
    tenths(peers.value) AS peers, max(peers.name) OVER () AS peers_are, place, label,
    (
        SELECT string_agg(concat(subject, ': ', trouble, CASE status WHEN 'lapsed' THEN ', no end seen' END), '. ')
        FROM incident_spans
        WHERE ({incidents}) AND since < day + {days} AND until > day
    ) AS incidents,
    axis_end(max(greatest(chart.value, peers.value, least(coalesce(high, 0), 1.5 * chart.value))) OVER ()) AS axis_end
FROM calendar((SELECT min(day) FROM chart WHERE devices > 0), (SELECT max(day) FROM chart WHERE devices > 0), {days})
LEFT JOIN chart USING (day) LEFT JOIN peers USING (day)
