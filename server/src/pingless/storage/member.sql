-- What storing a batch must know of its device. Times are in seconds since 1970.
SELECT
    device_id,
    consent_version,
    highest_batch,
    date_part('epoch', enrolled_at)::bigint,
    date_part('epoch', least(enrolled_at, (SELECT min(enrolments_lost_since) FROM study_identity)))::bigint,
    coalesce((SELECT min(number) FROM batches WHERE device_id = e.device_id), 0)
FROM enrolments AS e
WHERE key_hash = %(key_hash)s
