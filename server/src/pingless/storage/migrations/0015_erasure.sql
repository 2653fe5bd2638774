-- Volunteers who joined before this were told no limit, so this one needs no new consent.
ALTER TABLE study_settings ADD backup_days integer NOT NULL DEFAULT 30 CHECK (backup_days > 0);

-- Every folder that has been given daily backups, so that they expire even if nobody names the folder again.
CREATE TABLE backup_folders (
    path     text NOT NULL,
    -- The name and the data directory of the database that was given it. A copy of this one has the row too.
    database text NOT NULL,
    PRIMARY KEY (path, database)
);

-- One row for each deletion whose bytes may still be in PostgreSQL's files. It is written with the deletion itself.
CREATE TABLE erasures (
    id     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- From then on, whichever server or command sees the row does the work.
    due_at timestamptz NOT NULL,
    -- The times of the measurements whose chunks are yet to be written again. Null if there are none.
    since  timestamptz,
    until  timestamptz
);
-- Earlier releases erased nothing.
INSERT INTO erasures (due_at, since, until)
SELECT now() + interval '6 hours', '-infinity', 'infinity'
WHERE EXISTS (SELECT FROM withdrawals) OR EXISTS (SELECT FROM study_settings WHERE retention_days IS NOT NULL);

-- Codes whose sender may never have heard that their device is deleted, so that a second try can say so.
CREATE TABLE withdrawn_codes (
    -- The first bytes of the code's hash.
    hint bytea NOT NULL,
    day  date NOT NULL DEFAULT current_date
);

-- Disk space that is held back for deletions. Being unlogged, it is also freed by the recovery after a crash, which a
-- full disk may have caused and would otherwise stop. Each row takes a page.
CREATE UNLOGGED TABLE disk_ballast (
    filler char(450) NOT NULL DEFAULT ''
) WITH (fillfactor = 10, autovacuum_enabled = false);

-- Of the database that last wrote to the archive. A copy of its folder has the same row, and so knows that it is a copy.
ALTER TABLE archive_place ADD data_directory text;
UPDATE archive_place SET data_directory = (SELECT setting FROM pg_settings WHERE name = 'data_directory');

-- Whoever could take a backup still can, now that it has the tables of imported files.
DO $$
DECLARE
    reader text;
BEGIN
    FOR reader IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_class, aclexplode(relacl) WHERE oid = 'withdrawals'::regclass AND privilege_type = 'SELECT'
    LOOP
        EXECUTE 'GRANT SELECT ON import_files, import_attempts TO ' || reader;
    END LOOP;
END $$;
