SELECT id, name, imported_at, reading, digests, noted.measurements, noted.devices + old.devices
FROM import_files,
LATERAL (
    SELECT coalesce(sum(octet_length(hashes)), 0) / 8 AS measurements, count(DISTINCT device_id) AS devices
    FROM import_attempts WHERE import_id = id
) AS noted,
LATERAL (SELECT count(DISTINCT device_id) AS devices FROM imports WHERE digest = ANY(digests)) AS old
ORDER BY id
