-- A row for each device, with its records in the database and in the archive.
SELECT name, source, platform, model, invitation_code, (enrolled_at AT TIME ZONE 'UTC')::date,
       greatest((latest AT TIME ZONE 'UTC')::date, last_day), coalesce(measurements, 0) + coalesce(archived, 0), grade,
       coalesce(reason, 'yes')
FROM devices
LEFT JOIN uncounted ON uncounted.device_id = id
LEFT JOIN enrolments ON enrolments.device_id = id
LEFT JOIN (SELECT device_id, max(time) AS latest, count(*) AS measurements FROM measurements GROUP BY 1) AS m
    ON m.device_id = id
LEFT JOIN (
    SELECT device_id, max(day) AS last_day, sum(h.rows) AS archived
    FROM archive_holdings AS h JOIN archive_files ON archive_files.id = file_id GROUP BY 1
) AS a ON a.device_id = id
ORDER BY source, name
