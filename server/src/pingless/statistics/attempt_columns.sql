-- Each attempt that says something about a network. Its labels and facts are packed into bits, which are quicker to
-- hand over than text.
SELECT
    isp, country, domain, app, app_version,
    CASE WHEN NOT {to_resolver} THEN hosting END AS hosting,
    CASE WHEN NOT {to_resolver} AND domain IS NULL AND app IS NULL THEN ip END AS address,
    device_id,
    time,
    coalesce(utc_offset_min, 0)::smallint AS offset_min,
    coalesce(ip_version, -1)::tinyint AS ip_version,
    sample_ms::float AS ms,
    CASE WHEN flags & {interrupting} = 0 THEN coalesce(tls_handshake_ms, tls_first_byte_ms) END::float AS tls_ms,
    ({labels})::integer AS labels,
    ({marks})::smallint AS marks
FROM ({rows}) AS attempts {selected}
