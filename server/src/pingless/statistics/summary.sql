-- One row for each group: its key, attempts, samples, pooled figures, devices' medians, sources and counts.
WITH attempts AS NOT MATERIALIZED ({attempts}),
cells AS (
    SELECT {keys}, device_id, count(*) AS attempts, count(sample_ms) AS samples, median(sample_ms) AS median_ms, {counts}
    FROM attempts
    GROUP BY {keys}, device_id
),
totals AS (
    SELECT
        {keys},
        sum(attempts)::bigint AS attempts,
        sum(samples)::bigint AS samples,
        array_agg(median_ms) FILTER (WHERE samples > 0) AS medians,
        array_agg(DISTINCT device_source) AS sources,
        {summed_counts}
    FROM cells LEFT JOIN (SELECT id AS device_id, source AS device_source FROM devices) AS devices USING (device_id)
    GROUP BY {keys}
),
pooled AS (
    SELECT {keys}, {percentiles} AS times FROM attempts GROUP BY {keys}
)
SELECT {total_keys}, attempts, samples, times, medians, sources, {count_names}
FROM totals JOIN pooled ON {same_keys}
