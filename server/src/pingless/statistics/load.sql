-- Each device's idle and loaded delay in each direction. A pair is one device, link, kind and destination.
WITH usable AS (
    SELECT {pair}, CASE WHEN domain IS NULL THEN ip END AS address, sample_ms, "load" = 'heavy' AS is_loaded,
        CASE WHEN "load" = 'heavy' THEN load_direction END AS load_direction
    FROM ({attempts}) AS attempts
    -- Only an idle radio has to wake, which would hide a queue. And two unknown destinations are not the same.
    WHERE sample_ms IS NOT NULL AND flags & {woke} = 0 AND coalesce(domain, hosting, ip) IS NOT NULL
),
sides AS (
    SELECT {pair}, address, is_loaded, load_direction, count(*) AS samples, median(sample_ms) AS median_ms
    FROM usable GROUP BY {pair}, address, is_loaded, load_direction
),
pairs AS (
    SELECT *, max(CASE WHEN NOT is_loaded THEN median_ms END) OVER (PARTITION BY {pair}, address) AS idle_median_ms
    FROM sides
)
SELECT {keys}, sum(samples)::bigint AS samples, median(idle_median_ms) AS idle_ms, median(median_ms) AS loaded_ms,
    median(median_ms - idle_median_ms) AS added_ms
FROM pairs WHERE is_loaded AND idle_median_ms IS NOT NULL AND {directions}
GROUP BY {keys} HAVING sum(pairs.samples) >= {least_samples}
