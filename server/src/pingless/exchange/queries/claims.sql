-- The hashes of other imports' attempts on some days. The rest of those weeks come too, and match no row of the days.
SELECT import_id, device_id, hashes FROM import_attempts
WHERE device_id = ANY(%(devices)s::integer[]) AND day BETWEEN %(first)s::date - 6 AND %(last)s AND last_day >= %(first)s
  AND (import_id <> %(new)s OR import_id IS NULL AND device_id <> ALL(%(old)s::integer[]))
