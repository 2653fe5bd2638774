-- One row for each device, link and destination. A device's queries to its ISP's own resolver are one destination.
SELECT device_id, kind, isp, country, network, radio, hosting, domain, other_name, times[1], times[2], tls, early
FROM (
    SELECT
        device_id, domain, kind, network, radio, hosting, other_name, isp, country,
        {percentiles} AS times,
        count(tls_first_byte_ms) AS tls,
        count(*) FILTER (WHERE {is_early}) AS early
    FROM (
        SELECT
            device_id, kind, isp, country, network, radio, sample_ms,
            CASE WHEN kind <> 'dns' THEN hosting END AS hosting,
            CASE WHEN kind <> 'dns' THEN domain END AS domain,
            CASE WHEN kind <> 'dns' AND domain IS NULL THEN coalesce(app, ip) END AS other_name,
            CASE WHEN kind = 'tcp' THEN tls_first_byte_ms END AS tls_first_byte_ms
        FROM ({attempts}) AS attempts
    ) AS named
    GROUP BY device_id, domain, kind, network, radio, hosting, other_name, isp, country
) AS cells
