-- The chart's one row has the first and the last day of the axis.
SELECT id, status, trouble, concat_ws(' to ', utc(began), utc(ended)) AS hours, page_about(page, linked) || {filters} AS link,
    coalesce(subject, CASE WHEN (SELECT refreshed_at FROM incident_refresh) IS NULL THEN 'Not yet examined.' ELSE 'None was found.' END) AS name,
    first_day::text AS first_day, last_day::text AS last_day,
    tenths(greatest(0, 100 * extract(epoch FROM since - first_day) / 86400 / (last_day + 1 - first_day))) AS starts_at,
    tenths(least(100, 100 * extract(epoch FROM until - first_day) / 86400 / (last_day + 1 - first_day))) AS ends_at,
    row_number() OVER (ORDER BY since DESC, id) AS place
FROM chart LEFT JOIN incident_spans ON since < last_day + 1 AND (until > first_day OR status = 'lapsed')
