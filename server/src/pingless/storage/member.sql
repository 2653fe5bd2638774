-- What a call must know of its device. Times are in seconds since 1970.
SELECT
    consent_version,
    platform = 'android' AND (SELECT grade FROM devices WHERE id = e.device_id) IS DISTINCT FROM 'attested',
    (SELECT min(mark) >= 0 FROM device_blocks WHERE device_id = e.device_id),
    (SELECT hashes FROM device_names WHERE device_id = e.device_id AND since > current_date - %(name_days)s::integer),
    device_id,
    highest_batch,
    date_part('epoch', enrolled_at)::bigint,
    date_part('epoch', least(enrolled_at, (SELECT min(enrolments_lost_since) FROM study_identity)))::bigint,
    coalesce((SELECT min(number) FROM batches WHERE device_id = e.device_id), 0),
    coalesce(date_part('epoch', graded_at)::bigint, 0)
FROM enrolments AS e
WHERE key_hash = %(key_hash)s
