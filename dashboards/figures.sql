CREATE OR REPLACE VIEW dashboards.left_out AS
SELECT id AS device_id, 'simulated' AS reason FROM devices
WHERE source = 'synthetic' AND EXISTS (SELECT FROM devices WHERE source <> 'synthetic')
UNION ALL
SELECT device_id, 'set_aside' FROM devices_set_aside;
COMMENT ON VIEW dashboards.left_out IS
    'Devices that are set aside, and simulated ones in a study that has real ones. No figure counts them.';

CREATE OR REPLACE VIEW dashboards.device_figures AS
SELECT period, country, network, radio, breakdown, device_id, own.*
FROM (
    SELECT device_id, scope, period, country, network, radio, m.*
    FROM rollup_choices JOIN rollup_medians AS m USING (part_id)
    UNION ALL
    -- All time takes its days from the months. The server fills in the breakdowns that go by day.
    SELECT device_id, scope, 'All time', country, network, radio, m.*
    FROM rollup_choices JOIN rollup_medians AS m USING (part_id)
    WHERE period = ANY (ARRAY(SELECT period FROM rollup_periods WHERE period ~ '^[0-9]'))
        AND breakdown IN ({daily_breakdowns})
) AS stored,
LATERAL (SELECT bounds[scope] + 1 AS a, bounds[scope + 1] AS z) AS slice,
LATERAL (
    SELECT unnest(keys1[a:z]) AS key1, unnest(keys2[a:z]) AS key2, unnest(keys3[a:z]) AS key3,
        unnest(stored.attempts[a:z]) AS attempts, unnest(medians_ms[a:z]) AS median_ms,
        unnest(failure_rates[a:z]) AS failure_rate
) AS own
WHERE device_id NOT IN (SELECT device_id FROM dashboards.left_out);
COMMENT ON VIEW dashboards.device_figures IS 'Each device''s own figures in every breakdown, with its keys as text.';

-- The figures of any breakdown, from its devices' medians. A condition on the filters reaches inside the grouping.
CREATE OR REPLACE VIEW dashboards.figures AS
SELECT period, country, network, radio, breakdown, key1, key2, key3, attempts, devices_seen, timed.devices,
    CASE
        -- No goodput lies between two steps.
        WHEN starts_with(breakdown, 'goodput') THEN medians[(timed.devices + 1) / 2]
        ELSE (medians[(timed.devices + 1) / 2] + medians[timed.devices / 2 + 1]) / 2
    END AS device_median_ms,
    medians[rank] AS low_ms,
    medians[timed.devices + 1 - rank] AS high_ms,
    failure_rate
FROM (
    SELECT period, country, network, radio, breakdown, key1, key2, key3,
        sum(own.attempts)::bigint AS attempts,
        count(*)::integer AS devices_seen,
        count(median_ms)::integer AS devices,
        -- With an ORDER BY in the aggregate, PostgreSQL would sort all the rows by their keys, which are text.
        ARRAY(SELECT unnest(array_agg(own.median_ms)) ORDER BY 1) AS medians,
        avg(failure_rate) AS failure_rate
    FROM dashboards.device_figures AS own
    GROUP BY period, country, network, radio, breakdown, key1, key2, key3
) AS grouped
LEFT JOIN rollup_periods USING (period)
-- As in every figure about an ISP, connect times do not count where a proxy answers the SYN.
CROSS JOIN LATERAL (
    SELECT CASE
        WHEN starts_with(breakdown, 'tcp_by_isp') AND key1 = ANY (proxied_isps) THEN 0
        WHEN breakdown IN ('tcp_by_app_isp', 'tcp_by_domain_isp') AND key2 = ANY (proxied_isps) THEN 0
        ELSE grouped.devices
    END AS devices
) AS timed
LEFT JOIN rollup_ranks AS ranks ON ranks.devices = timed.devices;
COMMENT ON VIEW dashboards.figures IS 'Every breakdown at once, with its keys as text. Each also has a view of its own.';

CREATE OR REPLACE VIEW dashboards.device_medians AS
SELECT period, country, network, radio, breakdown, key1 AS name, median_ms
FROM dashboards.device_figures LEFT JOIN rollup_periods USING (period)
WHERE breakdown IN ('tcp', 'tcp_by_isp', 'tcp_by_domain') AND median_ms IS NOT NULL
    AND (breakdown = 'tcp_by_isp' AND key1 = ANY (proxied_isps)) IS NOT TRUE;
COMMENT ON VIEW dashboards.device_medians IS 'The connect times behind the distributions: one median for each device.';
