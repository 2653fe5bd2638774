-- The digests that an earlier release stored and that belong to no listed import yet, each with its devices.
SELECT digest, array_agg(device_id) FROM imports
WHERE length(digest) > 8 AND digest NOT IN (SELECT unnest(digests) FROM import_files WHERE reading IS NULL)
GROUP BY digest ORDER BY min(device_id), digest
