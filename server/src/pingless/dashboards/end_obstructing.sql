-- Ends a role's sessions that block the study's own work.
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE usename = %s AND datname = current_database() AND backend_type = 'client backend' AND (
    -- A query blocks retention, erasure, archiving and migrations on the tables that it reads. The first three wait for
    -- only a second at a time, so this goes by the query's age.
    xact_start < now() - interval '5 seconds'
    AND pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_locks WHERE NOT granted)
    -- Unless the study's user is a superuser, it cannot stop the role from taking advisory locks.
    OR pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory')
    -- A role can lift its own statement_timeout, and an open transaction keeps deleted rows from being vacuumed.
    OR xact_start < now() - interval '6 minutes'
)
