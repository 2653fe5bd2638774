-- The plain query, for `summary --by app,domain,day`.
WITH attempts AS NOT MATERIALIZED (
    SELECT app, domain, time::date AS day, device_id, CASE WHEN flags & 14 = 0 THEN rtt_ms END AS ms
    FROM measurements
    WHERE kind = 'tcp'
),
pooled AS (
    SELECT app, domain, day, count(*) AS attempts, count(ms) AS samples, quantile_cont(ms, [0.5, 0.95]) AS times
    FROM attempts
    GROUP BY app, domain, day
),
by_device AS (
    SELECT app, domain, day, count(median_ms) AS devices, median(median_ms) AS device_median_ms
    FROM (SELECT app, domain, day, median(ms) AS median_ms FROM attempts GROUP BY app, domain, day, device_id)
    GROUP BY app, domain, day
)
SELECT pooled.*, devices, device_median_ms
FROM pooled JOIN by_device
    ON (pooled.app, pooled.domain, pooled.day) IS NOT DISTINCT FROM (by_device.app, by_device.domain, by_device.day)
