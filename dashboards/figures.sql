CREATE OR REPLACE VIEW dashboards.left_out AS
SELECT id AS device_id FROM devices
WHERE source = 'synthetic' AND EXISTS (SELECT FROM devices WHERE source <> 'synthetic');
COMMENT ON VIEW dashboards.left_out IS 'Simulated devices in a study that has real ones. No figure counts them.';

-- The figures of any breakdown, from its devices' medians. A condition on the filters reaches inside the grouping.
CREATE OR REPLACE VIEW dashboards.figures AS
SELECT period, country, network, radio, breakdown, key1, key2, key3, attempts, devices_seen, timed.devices,
    (medians[(timed.devices + 1) / 2] + medians[timed.devices / 2 + 1]) / 2 AS device_median_ms,
    medians[rank] AS low_ms,
    medians[timed.devices + 1 - rank] AS high_ms,
    failure_rate
FROM (
    SELECT period, country, network, radio, breakdown, key1, key2, key3,
        sum(own.attempts)::bigint AS attempts,
        count(*)::integer AS devices_seen,
        count(median_ms)::integer AS devices,
        array_agg(median_ms ORDER BY median_ms) FILTER (WHERE median_ms IS NOT NULL) AS medians,
        avg(failure_rate) AS failure_rate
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
    WHERE device_id NOT IN (SELECT device_id FROM dashboards.left_out)
    GROUP BY period, country, network, radio, breakdown, key1, key2, key3
) AS grouped
LEFT JOIN rollup_periods USING (period)
-- As in every figure about an ISP, connect times do not count where a proxy answers the SYN.
CROSS JOIN LATERAL (
    SELECT CASE
        WHEN starts_with(breakdown, 'tcp_by_isp') AND key1 = ANY (proxied_isps) THEN 0
        WHEN breakdown = 'tcp_by_app_isp' AND key2 = ANY (proxied_isps) THEN 0
        ELSE grouped.devices
    END AS devices
) AS timed
LEFT JOIN rollup_ranks AS ranks ON ranks.devices = timed.devices;
COMMENT ON VIEW dashboards.figures IS 'Every breakdown at once, with its keys as text. Each also has a view of its own.';
