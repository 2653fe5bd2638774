-- Idle against loaded delay, and goodput, as `pingless.statistics` has them. The server fills in the grades.

CREATE OR REPLACE VIEW dashboards.loaded_delays AS
SELECT *, CASE {grades} END AS responsiveness
FROM (
    SELECT period, country, network, radio, breakdown, key1 AS isp, key2 AS load_direction,
        max(devices) AS devices, max(attempts) AS samples,
        max(device_median_ms) FILTER (WHERE key3 = 'idle') AS idle_ms,
        max(device_median_ms) FILTER (WHERE key3 = 'loaded') AS loaded_ms,
        max(low_ms) FILTER (WHERE key3 = 'loaded') AS loaded_low_ms,
        max(high_ms) FILTER (WHERE key3 = 'loaded') AS loaded_high_ms,
        max(device_median_ms) FILTER (WHERE key3 = 'added') AS added_ms,
        max(low_ms) FILTER (WHERE key3 = 'added') AS added_low_ms,
        max(high_ms) FILTER (WHERE key3 = 'added') AS added_high_ms
    FROM dashboards.figures WHERE breakdown IN ('load', 'load_by_isp', 'quic_load_by_isp')
    GROUP BY period, country, network, radio, breakdown, key1, key2
) AS delays;
COMMENT ON VIEW dashboards.loaded_delays IS 'What `load_by_direction` and `load_by_isp` are taken from.';

CREATE OR REPLACE VIEW dashboards.load_by_direction AS
SELECT period, country, network, radio, load_direction, devices, samples, idle_ms, loaded_ms, loaded_low_ms,
    loaded_high_ms, added_ms, added_low_ms, added_high_ms, responsiveness
FROM dashboards.loaded_delays WHERE breakdown = 'load';
COMMENT ON VIEW dashboards.load_by_direction IS 'Idle against loaded delay, by the four filters and the direction.';

-- Where a proxy answers the SYN, only QUIC's handshakes count.
CREATE OR REPLACE VIEW dashboards.load_by_isp AS
SELECT period, country, network, radio, isp, load_direction, devices, samples, idle_ms, loaded_ms, loaded_low_ms,
    loaded_high_ms, added_ms, added_low_ms, added_high_ms, responsiveness
FROM dashboards.loaded_delays LEFT JOIN rollup_periods USING (period)
WHERE breakdown <> 'load' AND (breakdown = 'quic_load_by_isp') = coalesce(isp = ANY (proxied_isps), false);
COMMENT ON VIEW dashboards.load_by_isp IS 'Idle against loaded delay, by the four filters, the ISP and the direction.';

CREATE OR REPLACE VIEW dashboards.goodput_by_direction AS
SELECT period, country, network, radio, key2 AS load_direction, devices, attempts AS transfers,
    device_median_ms AS device_median_kbps, low_ms AS low_kbps, high_ms AS high_kbps
FROM dashboards.figures WHERE breakdown = 'goodput';
COMMENT ON VIEW dashboards.goodput_by_direction IS 'The speed of large transfers. Each figure is the lower end of a step.';

CREATE OR REPLACE VIEW dashboards.goodput_by_isp AS
SELECT period, country, network, radio, key1 AS isp, key2 AS load_direction, devices, attempts AS transfers,
    device_median_ms AS device_median_kbps, low_ms AS low_kbps, high_ms AS high_kbps
FROM dashboards.figures WHERE breakdown = 'goodput_by_isp';
COMMENT ON VIEW dashboards.goodput_by_isp IS 'The speed of large transfers on each ISP. Each figure is the lower end of a step.';
