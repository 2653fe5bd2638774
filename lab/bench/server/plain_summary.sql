-- What a researcher would write for the main figures of `summary --by app`. The flags 2, 4 and 8 spoil a time.
WITH pooled AS (
    SELECT
        app,
        count(*) AS attempts,
        count(rtt_ms) FILTER (WHERE flags & 14 = 0) AS samples,
        percentile_cont(0.5) WITHIN GROUP (ORDER BY rtt_ms) FILTER (WHERE flags & 14 = 0) AS median_ms,
        percentile_cont(0.95) WITHIN GROUP (ORDER BY rtt_ms) FILTER (WHERE flags & 14 = 0) AS p95_ms
    FROM measurements
    WHERE kind = 'tcp'
    GROUP BY app
),
own AS (
    SELECT app, device_id, percentile_cont(0.5) WITHIN GROUP (ORDER BY rtt_ms) AS median_ms
    FROM measurements
    WHERE kind = 'tcp' AND flags & 14 = 0 AND rtt_ms IS NOT NULL
    GROUP BY app, device_id
),
by_device AS (
    SELECT app, count(*) AS devices, percentile_cont(0.5) WITHIN GROUP (ORDER BY median_ms) AS device_median_ms
    FROM own
    GROUP BY app
)
SELECT pooled.app, attempts, samples, devices, median_ms, p95_ms, device_median_ms
FROM pooled LEFT JOIN by_device ON coalesce(pooled.app, '') = coalesce(by_device.app, '')
