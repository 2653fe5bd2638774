-- Ends those of a role's sessions that are in the study's way.
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE usename = %s AND datname = current_database() AND backend_type = 'client backend' AND (
    -- Any query keeps retention, erasure, the archive and a migration from the tables that it reads. The first three wait
    -- for only a second at a time, so this goes by the query's age.
    xact_start < now() - interval '5 seconds'
    AND pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_locks WHERE NOT granted)
    -- Where the study's user is no superuser, these locks cannot be withheld.
    OR pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory')
    -- A role can lift its own statement_timeout, and an open transaction keeps deleted rows from being vacuumed.
    OR xact_start < now() - interval '6 minutes'
)
