-- Tells the rollups the days of a new import and of those that leave. An earlier release noted only a file's devices.
INSERT INTO rollup_changes
SELECT device_id, day, last_day, true FROM import_attempts
WHERE import_id = ANY(%(numbers)s::integer[]) AND EXISTS (SELECT FROM rollup_state)
UNION
SELECT device_id, first_day, first_day, true FROM rollup_parts
WHERE device_id = ANY(%(old)s::integer[]) AND first_day IS NOT NULL
