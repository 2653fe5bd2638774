-- A day or week without a row had none of what is counted.
SELECT day::text AS name, tenths(coalesce(value, 0)) AS value, max(unit) OVER () AS unit, place, label,
    axis_end(max(value) OVER ()) AS axis_end
FROM calendar((SELECT min(day) FROM chart), (SELECT max(day) FROM chart), {days}) LEFT JOIN chart USING (day)
