-- ANALYZE copies values into pg_stats, where they outlive a deleted device: for good, if its chunk is left empty.
-- Summaries read whole chunks, so their plans do not need them.
ALTER TABLE measurements
    ALTER app SET STATISTICS 0,
    ALTER domain SET STATISTICS 0,
    ALTER ip SET STATISTICS 0;

-- Restating a column's type rewrites nothing, and drops the values that were copied so far.
DO $$
BEGIN
    ALTER TABLE measurements
        ALTER app TYPE text COLLATE "C",
        ALTER domain TYPE text COLLATE "C",
        ALTER ip TYPE inet;
EXCEPTION WHEN feature_not_supported THEN
    -- An operator's view on these columns forbids it, and must not block the upgrade.
    NULL;
END $$;
