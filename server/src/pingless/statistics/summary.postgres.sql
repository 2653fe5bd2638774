-- The rows of summary.sql, from one scan. PostgreSQL would sort every attempt by its names for each percentile, and
-- test it once for each count. Here samples are gathered by device, which can be hashed and in parallel, so that only
-- numbers are sorted. And only the few attempts that can add to a count are noted, and equal notes tested once.
WITH cells AS MATERIALIZED (
    SELECT
        {keys},
        device_id,
        count(*) AS attempts,
        array_agg(sample_ms) FILTER (WHERE sample_ms IS NOT NULL) AS times,
        string_agg(format('%s %s %s %s', outcome, flags, coalesce(excluded_by, 0), sample_ms IS NOT NULL), ',')
            FILTER (WHERE flags <> 0 OR outcome <> 'ok' {or_excluded}) AS notes
    FROM ({attempts}) AS attempts
    GROUP BY device_id, {keys}
),
-- The next three each have a row per group, and are joined by row number: a join on keys would lose the null ones.
totals AS (
    SELECT
        {keys},
        row_number() OVER (ORDER BY {keys}) AS place,
        sum(attempts)::bigint AS attempts,
        coalesce(sum(cardinality(times)), 0) AS samples,
        array_agg((SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY one) FROM (SELECT unnest(times) AS one) AS own))
            FILTER (WHERE times IS NOT NULL) AS medians,
        array_agg(DISTINCT device_source) AS sources
    FROM cells LEFT JOIN (SELECT id AS device_id, source AS device_source FROM devices) AS devices USING (device_id)
    GROUP BY {keys}
),
pooled AS (
    SELECT row_number() OVER (ORDER BY {keys}) AS place, {percentiles} AS times
    FROM (SELECT {keys}, unnest(coalesce(times, '{{NULL}}')) AS sample_ms FROM cells ORDER BY {keys}) AS samples
    GROUP BY {keys}
),
counted AS (
    SELECT place, {weighted_counts}
    FROM (
        SELECT
            dense_rank() OVER (ORDER BY {keys}) AS place,
            count(*) AS alike,
            split_part(note, ' ', 1) AS outcome,
            split_part(note, ' ', 2)::integer AS flags,
            split_part(note, ' ', 3)::integer AS excluded_by,
            nullif(split_part(note, ' ', 4)::boolean, false) AS sample_ms
        FROM (SELECT {keys}, string_to_table(coalesce(notes, 'ok 0 0 f'), ',') AS note FROM cells) AS noted
        GROUP BY {keys}, note
    ) AS sorts
    GROUP BY place
)
SELECT {total_keys}, attempts, samples, times, medians, sources, {count_names}
FROM totals JOIN pooled USING (place) JOIN counted USING (place)
