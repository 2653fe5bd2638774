-- One row for each group, in the order to show. The attempts are read once.
WITH attempts AS MATERIALIZED ({attempts}),
pooled AS (
    SELECT {keys}, count(*) AS attempts, count(sample_ms) AS samples, {percentiles} AS times
    FROM attempts GROUP BY {keys}
),
own AS (
    SELECT {keys}, count(median_ms) AS devices, median(median_ms) AS device_median_ms,
        array_agg(median_ms) FILTER (WHERE median_ms IS NOT NULL) AS medians, bit_or(source_bit) AS sources
    FROM (SELECT {keys}, device_id, median(sample_ms) AS median_ms FROM attempts GROUP BY {keys}, device_id) AS cells
    LEFT JOIN (SELECT id AS device_id, {source_bit} AS source_bit FROM devices) AS devices USING (device_id)
    GROUP BY {keys}
),
-- Few attempts can add to a count, so only those are tested for each.
counted AS (
    SELECT {keys}, [{counts}] AS counts
    FROM attempts WHERE flags <> 0 OR outcome <> 'ok' OR excluded_by <> 0 GROUP BY {keys}
)
SELECT
    {pooled_keys}, attempts, samples, devices, times[1], times[2], device_median_ms,
    CASE WHEN devices >= {least_for_interval} THEN medians END, counts, sources, (SELECT bit_or(sources) FROM own)
FROM pooled JOIN own ON {same_as_own} LEFT JOIN counted ON {same_as_counted}
ORDER BY {order}
