-- Imports of which nothing is left. The trigger on `import_attempts` does not see an earlier release's.
DELETE FROM import_files
WHERE NOT EXISTS (SELECT FROM import_attempts WHERE import_id = id)
  AND (reading IS NOT NULL OR NOT EXISTS (SELECT FROM imports WHERE digest = ANY(digests)))
