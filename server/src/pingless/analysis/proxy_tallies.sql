-- One `Tally` for each sort of network of each ISP.
SELECT isp, count(*), count(*) FILTER (WHERE tls > 0), count(*) FILTER (WHERE 2 * early > tls)
FROM (
    SELECT device_id, isp, network,
        count(tls_first_byte_ms) FILTER (WHERE kind = 'tcp') AS tls,
        count(*) FILTER (WHERE kind = 'tcp' AND {is_early}) AS early
    FROM ({attempts}) AS attempts
    WHERE sample_ms IS NOT NULL
    GROUP BY device_id, isp, network
) AS own
GROUP BY isp, network
