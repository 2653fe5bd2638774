-- The archive's catalogue. A file counts only while it is listed here, so it joins the study in the transaction that
-- drops its rows from `measurements`.

-- One row once the study has an archive. The place holds the same id, in a file.
CREATE TABLE archive_place (
    is_only boolean PRIMARY KEY DEFAULT true CHECK (is_only),
    id      uuid NOT NULL,
    url     text NOT NULL
);

CREATE DOMAIN archive_path AS text CHECK (VALUE ~ '^day=[0-9-]+/[0-9a-f]{32}\.parquet$');

-- Each has attempts of one UTC day, in order of device.
CREATE TABLE archive_files (
    id     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    day    date NOT NULL,
    path   archive_path NOT NULL,
    rows   bigint NOT NULL,
    bytes  bigint NOT NULL,
    sha256 text NOT NULL
);
CREATE INDEX ON archive_files (day);

-- Whose rows a file holds. Deleting one of these is how withdrawal and retention reach the archive.
CREATE TABLE archive_holdings (
    device_id   integer NOT NULL REFERENCES devices ON DELETE CASCADE,
    file_id     bigint NOT NULL REFERENCES archive_files,
    rows        integer NOT NULL,
    session_ids bigint[] NOT NULL,
    PRIMARY KEY (device_id, file_id)
);
CREATE INDEX ON archive_holdings (file_id);

-- Rows that are deleted and still in their file. Readers skip them until it has been written again.
CREATE TABLE archive_deletions (
    file_id   bigint NOT NULL REFERENCES archive_files ON DELETE CASCADE,
    device_id integer NOT NULL,
    PRIMARY KEY (file_id, device_id)
);

CREATE FUNCTION note_archive_deletions() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO archive_deletions SELECT file_id, device_id FROM deleted;
    RETURN NULL;
END $$;
CREATE TRIGGER note_deletions AFTER DELETE ON archive_holdings REFERENCING OLD TABLE AS deleted
FOR EACH STATEMENT EXECUTE FUNCTION note_archive_deletions();

-- Files that may exist and are no part of the study: unfinished, or replaced. Nothing else is ever removed from the
-- place, so a database that has been put back cannot destroy what it does not know.
CREATE TABLE archive_leftovers (
    path archive_path PRIMARY KEY
);

-- Whoever could read the measurements can still read all of them.
DO $$
DECLARE
    reader text;
BEGIN
    FOR reader IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_class, aclexplode(relacl) WHERE oid = 'measurements'::regclass AND privilege_type = 'SELECT'
    LOOP
        EXECUTE 'GRANT SELECT ON archive_place, archive_files, archive_holdings, archive_deletions TO ' || reader;
    END LOOP;
END $$;
