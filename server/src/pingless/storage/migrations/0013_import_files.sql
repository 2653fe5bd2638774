-- What `pingless imports` lists. The table `imports` goes on counting each device's changes, for the rollups: every
-- import, and every undoing of one, adds a row with eight random bytes. Its longer digests are an earlier release's.
CREATE TABLE import_files (
    id          integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- These three are null for an earlier release's files.
    imported_at timestamptz,
    name        text,
    -- The flags and look-up files with which it was read.
    reading     jsonb,
    -- Hashes of its bytes and of its rows, by which it is known again.
    digests     bytea[] NOT NULL
);

CREATE INDEX imports_of_an_earlier_release ON imports (digest) WHERE length(digest) > 8;

-- The attempts that a file has, as eight bytes of hash for each. A row stays for as long as one file has it.
CREATE TABLE import_attempts (
    -- Null for attempts that the study had before a file brought them again, from no file that is noted here.
    import_id integer REFERENCES import_files ON DELETE CASCADE,
    device_id integer NOT NULL REFERENCES devices ON DELETE CASCADE,
    -- Their first and last UTC day, within one chunk's week. A volunteer's rows have one day each, for retention.
    day       date NOT NULL,
    last_day  date NOT NULL,
    hashes    bytea NOT NULL
);
CREATE INDEX ON import_attempts (import_id);
CREATE INDEX ON import_attempts (device_id, day);
-- Hashes do not compress, and pg_stats would keep a deleted device's.
ALTER TABLE import_attempts ALTER hashes SET STORAGE EXTERNAL, ALTER hashes SET STATISTICS 0;
ALTER TABLE import_files ALTER name SET STATISTICS 0, ALTER reading SET STATISTICS 0;

-- A file's name may be a volunteer's, so it goes with the last of its attempts.
CREATE FUNCTION forget_empty_imports() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM deleted) THEN
        DELETE FROM import_files
        WHERE id IN (SELECT import_id FROM deleted) AND NOT EXISTS (SELECT FROM import_attempts WHERE import_id = id);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER forget_empty AFTER DELETE ON import_attempts REFERENCING OLD TABLE AS deleted
FOR EACH STATEMENT EXECUTE FUNCTION forget_empty_imports();

-- Disconnect lists a domain under its purpose, and again under a technique that it uses. The purpose comes first.
CREATE OR REPLACE FUNCTION category_of(domain text) RETURNS text LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    suffix text COLLATE "C";
    listed text;
BEGIN
    FOREACH suffix IN ARRAY domain_suffixes(domain) LOOP
        SELECT t.category INTO listed FROM tracker_domains AS t WHERE t.domain = suffix
        ORDER BY t.category LIKE ANY ('{Fingerprinting%,Email%}'), t.category LIMIT 1;
        IF FOUND THEN
            RETURN listed;
        END IF;
    END LOOP;
    RETURN CASE WHEN EXISTS (SELECT FROM tracker_domains) THEN 'unlisted' END;
END $$;
