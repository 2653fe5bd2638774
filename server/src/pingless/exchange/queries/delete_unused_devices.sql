-- Devices that only an undone import had made. They get no tombstone, so they can be imported again.
DELETE FROM devices
WHERE id = ANY(%s::integer[])
  AND NOT EXISTS (SELECT FROM enrolments WHERE device_id = id)
  AND NOT EXISTS (SELECT FROM coverage WHERE device_id = id)
  AND NOT EXISTS (SELECT FROM archive_holdings WHERE device_id = id)
  AND NOT EXISTS (SELECT FROM measurements WHERE device_id = id)
