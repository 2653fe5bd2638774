-- Each device's attempts between two days that came in a file of the app or the agent.
SELECT devices.name, hashes
FROM import_files JOIN import_attempts ON import_id = import_files.id JOIN devices ON devices.id = device_id
WHERE (reading -> 'is_own')::boolean AND last_day - '1970-01-01' >= %s AND day - '1970-01-01' <= %s
ORDER BY import_id
