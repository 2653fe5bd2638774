-- A device's newest batch is found by its key, so the cost follows the devices and not the batches.
WITH members AS (
    SELECT consent_version, received_at
    FROM enrolments
    LEFT JOIN batches ON batches.device_id = enrolments.device_id AND number = highest_batch
)
SELECT
    (SELECT count(*) FROM devices) AS devices,
    count(*) AS devices_enrolled,
    count(*) FILTER (WHERE received_at > now() - interval '7 days') AS devices_active,
    count(*) FILTER (WHERE consent_version <> %(consent_version)s) AS devices_paused,
    (SELECT count(*) FROM withdrawals) AS devices_withdrawn,
    (SELECT count(*) FROM devices WHERE source = 'synthetic') AS devices_synthetic,
    max(received_at) AS last_upload,
    pg_database_size(current_database()) AS database_bytes
FROM members
