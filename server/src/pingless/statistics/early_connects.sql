-- Each session's TLS connections, and those that look as if a proxy had answered the SYN. Nothing is joined yet.
SELECT device_id, session_id, isp, country, network,
    count(tls_first_byte_ms) FILTER (WHERE kind = 'tcp') AS tls,
    count(*) FILTER (WHERE kind = 'tcp' AND {is_early}) AS early
FROM (
    SELECT device_id, session_id, isp, country, network, kind, tls_first_byte_ms, {sample} AS sample_ms
    FROM {measurements} WHERE {conditions}
) AS attempts
WHERE sample_ms IS NOT NULL
GROUP BY device_id, session_id, isp, country, network
