-- One row for each group, with its pooled figures, each of its devices' medians, and its counts.
WITH selected AS NOT MATERIALIZED (
    SELECT * FROM measurements WHERE kind = {kind} AND time >= {start} AND time < {end}
),
attempts AS (
    SELECT
        {expressions},
        device_id,
        outcome,
        flags,
        CASE WHEN flags & {unusable_flags} = 0 THEN {time} END AS sample_ms,
        -- The flags that cost this attempt its sample. An ambiguous one comes without its time.
        CASE
            WHEN {time} IS NOT NULL THEN flags & {unusable_flags}
            WHEN flags & {timeless_flags} <> 0 THEN flags & ({unusable_flags} | {timeless_flags})
            ELSE 0
        END AS excluded_by
    FROM selected {derived}
),
-- Groups and their devices come from one scan and one sort. A join of the two could not match null groups.
levels AS (
    SELECT
        {dimensions},
        GROUPING(device_id) = 1 AS pooled,
        count(*) AS attempts,
        count(sample_ms) AS samples,
        percentile_cont(0.5) WITHIN GROUP (ORDER BY sample_ms) AS median_ms,
        percentile_cont(0.95) WITHIN GROUP (ORDER BY sample_ms) AS p95_ms,
        {counts}
    FROM attempts
    GROUP BY {dimensions}, ROLLUP (device_id)
)
SELECT
    {dimensions},
    max(attempts) FILTER (WHERE pooled) AS attempts,
    max(samples) FILTER (WHERE pooled),
    max(median_ms) FILTER (WHERE pooled),
    max(p95_ms) FILTER (WHERE pooled),
    array_agg(median_ms ORDER BY median_ms) FILTER (WHERE NOT pooled AND samples > 0),
    {pooled_counts}
FROM levels
GROUP BY {dimensions}
ORDER BY {order}
