-- Each attempt that says something about a network. Its facts are packed into the bits of `marks`.
SELECT
    kind, isp, country, network, radio, domain, app, app_version,
    CASE WHEN kind <> 'dns' THEN hosting END AS hosting,
    CASE WHEN kind <> 'dns' AND domain IS NULL THEN coalesce(app, ip) END AS other_name,
    device_id,
    time,
    coalesce(utc_offset_min, 0)::smallint AS offset_min,
    coalesce(ip_version, -1)::tinyint AS ip_family,
    sample_ms::float AS ms,
    CASE WHEN flags & {interrupting} = 0 THEN coalesce(tls_handshake_ms, tls_first_byte_ms) END::float AS tls_ms,
    ({marks})::smallint AS marks
FROM ({rows}) AS attempts {thinning}
