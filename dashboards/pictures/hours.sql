-- Only figures with an interval are shaded, and the shades span at least a doubling, or chance would look like a pattern.
SELECT to_char(DATE '2024-01-01' + (local_weekday - 1), 'Dy') AS weekday, local_hour, tenths(value) AS value, devices,
    tenths(low) AS low, tenths(high) AS high, palest_ms, darkest_ms, local_weekday * 24 + local_hour AS place,
    round(100 * least(1, greatest(0, (value - palest_ms) / (darkest_ms - palest_ms)))) AS shade
FROM generate_series(1, 7) AS weekdays (local_weekday)
CROSS JOIN generate_series(0, 23) AS hours (local_hour)
CROSS JOIN (
    SELECT round(quick) AS palest_ms, round(greatest(slow, 2 * quick, quick + 10)) AS darkest_ms
    FROM (
        SELECT percentile_cont(0.25) WITHIN GROUP (ORDER BY value) AS quick,
            percentile_cont(0.95) WITHIN GROUP (ORDER BY value) AS slow
        FROM chart WHERE local_hour IS NOT NULL AND high IS NOT NULL
    ) AS spread
) AS shades
LEFT JOIN chart USING (local_weekday, local_hour)
WHERE EXISTS (SELECT 1 FROM chart WHERE local_hour IS NOT NULL)
