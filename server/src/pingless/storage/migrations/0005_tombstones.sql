-- Ties a backup to the ledger of withdrawals that was kept for it. One row.
CREATE TABLE study_identity (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid()
);
INSERT INTO study_identity DEFAULT VALUES;

-- What stands in `withdrawals` for a device. An agent's name is its key's hash, so a copy of it that was exported and
-- imported again has the same tombstone. Every Pingless database is UTF8, which makes `convert_to` immutable.
CREATE FUNCTION tombstone_of(source text, name text) RETURNS bytea LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN CASE
    WHEN name ~ '^[0-9a-f]{32}$' THEN decode(name, 'hex')
    ELSE substr(sha256(convert_to(source || ':' || name, 'UTF8')), 1, 16)
END;
CREATE INDEX ON devices (tombstone_of(source, name));
