-- Takes from PUBLIC, in this database, whatever would let the dashboards' reader change something or hold a lock, as
-- far as this user may. PostgreSQL cannot deny a right to one role alone, so the database's other roles get it by name.
--
-- A function with a side effect is VOLATILE. Those, and all of TimescaleDB's internal ones, are withheld unless they
-- are listed here, so one that a later version adds is withheld too.
DO $$
DECLARE
    others text := (
        SELECT string_agg(oid::regrole::text, ', ') FROM pg_roles
        WHERE NOT rolsuper AND rolname !~ '^pingless_reader_' AND (
            rolname IN ('pg_database_owner', 'pg_read_all_data', 'pg_write_all_data')
            OR oid IN (
                SELECT refobjid FROM pg_shdepend JOIN pg_database AS d ON d.oid IN (dbid, objid)
                WHERE datname = current_database()
            )
        )
    );
    right_on_object text;
BEGIN
    FOR right_on_object IN
        SELECT 'EXECUTE ON ROUTINE ' || string_agg(p.oid::regprocedure::text, ', ')
        FROM pg_proc AS p JOIN pg_namespace AS n ON n.oid = pronamespace
        WHERE (provolatile = 'v' OR prosecdef OR nspname ~ '^_timescaledb') AND nspname <> 'dashboards'
            AND pg_has_role(proowner, 'USAGE') AND has_function_privilege('public', p.oid, 'EXECUTE')
            AND NOT (nspname = 'pg_catalog' AND proname ~ ('^(' || concat_ws('|',
                'random.*|setseed|array_sample|array_shuffle|gen_random_uuid|uuidv[47]',
                'clock_timestamp|timeofday|pg_sleep.*',
                -- These only report.
                'pg_.*_size|pg_stat_get_.*|pg_lock_status|pg_blocking_pids|pg_is_in_recovery|pg_partition_.*',
                -- These need a right on the sequence.
                'nextval|currval|setval|lastval|pg_sequence_last_value',
                -- These reach only the role's own sessions. SQL Lab's Stop button uses them.
                'pg_cancel_backend|pg_terminate_backend'
            ) || ')$'))
            -- The view timescaledb_information.chunks converts times with these.
            AND NOT (nspname = '_timescaledb_functions' AND provolatile <> 'v' AND proname ~ '^to_')
        HAVING count(*) > 0
        UNION ALL
        SELECT format('CREATE ON SCHEMA %I', nspname) FROM pg_namespace
        WHERE nspname !~ '^pg_' AND pg_has_role(nspowner, 'USAGE') AND has_schema_privilege('public', oid, 'CREATE')
        UNION ALL
        SELECT format('%s ON DATABASE %I', privilege, datname)
        FROM pg_database, unnest(ARRAY['CREATE', 'TEMPORARY']) AS privilege
        WHERE datname = current_database()
            AND pg_has_role(datdba, 'USAGE') AND has_database_privilege('public', oid, privilege)
    LOOP
        EXECUTE format('REVOKE %1$s FROM PUBLIC; GRANT %1$s TO %2$s', right_on_object, others);
    END LOOP;
END
$$
