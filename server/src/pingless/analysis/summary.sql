-- One row for each group, with its pooled figures and each of its devices' medians.
WITH attempts AS (
    SELECT {expressions}, device_id, CASE WHEN flags & {unusable_flags} = 0 THEN rtt_ms END AS sample_ms
    FROM measurements
    WHERE kind = {kind} AND time >= {start} AND time < {end}
),
-- Groups and their devices come from one scan and one sort. A join of the two could not match null groups.
levels AS (
    SELECT
        {dimensions},
        GROUPING(device_id) = 1 AS pooled,
        count(*) AS attempts,
        count(sample_ms) AS samples,
        percentile_cont(0.5) WITHIN GROUP (ORDER BY sample_ms) AS median_ms,
        percentile_cont(0.95) WITHIN GROUP (ORDER BY sample_ms) AS p95_ms
    FROM attempts
    GROUP BY {dimensions}, ROLLUP (device_id)
)
SELECT
    {dimensions},
    max(attempts) FILTER (WHERE pooled) AS attempts,
    max(samples) FILTER (WHERE pooled),
    max(median_ms) FILTER (WHERE pooled),
    max(p95_ms) FILTER (WHERE pooled),
    array_agg(median_ms ORDER BY median_ms) FILTER (WHERE NOT pooled AND samples > 0)
FROM levels
GROUP BY {dimensions}
ORDER BY {order}
