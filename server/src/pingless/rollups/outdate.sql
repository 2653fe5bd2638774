-- Marks a period as changed, and some devices' parts of it as stale. A new part is dropped again if it has no rows.
WITH parts AS (
    INSERT INTO rollup_parts AS part (device_id, period)
    SELECT device_id, %(period)s FROM rollup_devices WHERE device_id IN (SELECT unnest(%(devices)s::integer[]))
    ON CONFLICT (device_id, period) DO UPDATE SET is_stale = true WHERE NOT part.is_stale
)
INSERT INTO rollup_periods AS known (period, since, until, has_changed, is_urgent)
VALUES (%(period)s, %(since)s, %(until)s, true, %(is_urgent)s)
ON CONFLICT (period) DO UPDATE
SET since = excluded.since, until = excluded.until, has_changed = true, is_urgent = known.is_urgent OR excluded.is_urgent
