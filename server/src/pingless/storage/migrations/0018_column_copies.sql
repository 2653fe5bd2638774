-- Copies of the measurements by column, which queries read in place of the rows. They can be made again at any time.
-- A week's rows are those of its copies, less what has changed, and the rows that the copies do not cover.

-- Numbers the rows in the order in which they were stored. Rows from before this migration have 0.
ALTER TABLE measurements ADD serial bigint NOT NULL DEFAULT 0;
ALTER TABLE measurements ALTER serial DROP DEFAULT;
ALTER TABLE measurements ALTER serial ADD GENERATED ALWAYS AS IDENTITY;
CREATE INDEX ON measurements USING brin (serial) WITH (pages_per_range = 32);

-- A chunk's name is never used again, so the copies of a dropped chunk cannot be taken for another's.
CREATE TABLE copied_weeks (
    chunk   text PRIMARY KEY,
    -- The copies cover the chunk's rows up to this serial.
    through bigint NOT NULL
);

-- Each is a Parquet file like the archive's, with attempts of one UTC day in order of device.
CREATE TABLE column_copies (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    chunk      text NOT NULL REFERENCES copied_weeks ON DELETE CASCADE,
    day        date NOT NULL,
    rows       integer NOT NULL,
    device_ids integer[] NOT NULL,
    -- For each column, where its bytes are in the file, as [start, length] pairs. Those under '' are always needed.
    spans      jsonb NOT NULL,
    content    bytea NOT NULL
);
CREATE INDEX ON column_copies (chunk, day);
-- Uncompressed, so that PostgreSQL can read a part of a file. And pg_stats must keep no sample of a deleted device.
ALTER TABLE column_copies ALTER content SET STORAGE EXTERNAL,
    ALTER content SET STATISTICS 0, ALTER device_ids SET STATISTICS 0;

-- The days on which a device's rows were changed or deleted. Readers take those from `measurements`, not from a copy.
-- The transaction is in the key, so that clearing an earlier change never clears a later one.
CREATE TABLE changed_days (
    chunk     text NOT NULL,
    day       date NOT NULL,
    device_id integer NOT NULL,
    change    xid8 NOT NULL DEFAULT pg_current_xact_id(),
    noted_at  timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (chunk, day, device_id, change)
);

CREATE FUNCTION note_changed_day() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO changed_days VALUES (TG_TABLE_NAME, (OLD.time AT TIME ZONE 'UTC')::date, OLD.device_id)
    ON CONFLICT DO NOTHING;
    IF TG_OP = 'UPDATE' THEN
        INSERT INTO changed_days VALUES (TG_TABLE_NAME, (NEW.time AT TIME ZONE 'UTC')::date, NEW.device_id)
        ON CONFLICT DO NOTHING;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER note_change AFTER UPDATE OR DELETE ON measurements FOR EACH ROW EXECUTE FUNCTION note_changed_day();

-- A server lets deletions gather before it writes the copies and the archive's files again.
ALTER TABLE archive_deletions ADD noted_at timestamptz NOT NULL DEFAULT now();

-- Whoever could read the measurements can read their copies, and whoever could change them can keep the copies.
DO $$
DECLARE
    who text;
    privilege text;
BEGIN
    FOR who, privilege IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, privilege_type
        FROM pg_class, aclexplode(relacl)
        WHERE oid = 'measurements'::regclass AND privilege_type IN ('SELECT', 'DELETE')
    LOOP
        IF privilege = 'DELETE' THEN
            privilege := 'INSERT, UPDATE, DELETE, TRUNCATE';
        END IF;
        EXECUTE format('GRANT %s ON copied_weeks, column_copies, changed_days TO %s', privilege, who);
    END LOOP;
END $$;
-- It tells only how many rows have been stored.
GRANT SELECT ON SEQUENCE measurements_serial_seq TO PUBLIC;
