-- When a device enrolled, and the earliest that it can have joined. The two differ for one that has enrolled again
-- because the database lost it: then its first batch here is not its first, or the study was restored from a backup.
SELECT
    extract(epoch FROM enrolled_at)::bigint,
    extract(epoch FROM least(
        enrolled_at,
        (SELECT min(enrolments_lost_since) FROM study_identity),
        -- By default the app keeps a record for 30 days, and then for 90 in its backlog.
        CASE WHEN coalesce((SELECT min(number) FROM batches WHERE device_id = e.device_id), %(number)s) > 1
            THEN enrolled_at - interval '120 days' END
    ))::bigint
FROM enrolments AS e
WHERE device_id = %(device_id)s
