-- What the server needs to check proofs of networks and attestations of keys. See docs/reference/protocol.md
-- and attestation.md.

-- How a row's ISP is known. Older rows, imports and simulations have none.
CREATE TYPE isp_grade AS ENUM ('proved', 'upload_address', 'carrier_code');
ALTER TABLE measurements ADD isp_grade isp_grade;
ALTER TABLE sessions ADD isp_grade isp_grade;
ALTER TABLE network_names ADD by_carrier_code boolean NOT NULL DEFAULT false;

-- A device's first block stays until it leaves. Any other goes with its last session in that autonomous system.
ALTER TABLE device_blocks ADD is_first boolean NOT NULL DEFAULT true;

-- A challenge is tied to this time, so answering one ends all that were given out before.
ALTER TABLE enrolments ADD graded_at timestamptz;

-- Seals proofs and challenges. One row. Backups have it, so that proofs which wait on devices outlive a restore.
CREATE TABLE sealing_key (
    key bytea NOT NULL DEFAULT sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()))
);
-- Keys the hashes of network blocks, names and attestation keys. One row. No backup has it, so that none gives them up.
CREATE TABLE hashing_key (LIKE sealing_key INCLUDING DEFAULTS);
ALTER TABLE sealing_key ALTER key SET STATISTICS 0;
ALTER TABLE hashing_key ALTER key SET STATISTICS 0;
INSERT INTO sealing_key DEFAULT VALUES;
INSERT INTO hashing_key DEFAULT VALUES;

-- The key with which each device was attested in the last 30 days, and the mark of the block that it called from.
CREATE TABLE attestation_keys (
    device_id integer PRIMARY KEY REFERENCES devices ON DELETE CASCADE,
    key_hash  bytea NOT NULL,
    mark      integer NOT NULL,
    day       date NOT NULL DEFAULT current_date
);
CREATE INDEX ON attestation_keys (key_hash);
ALTER TABLE attestation_keys ALTER key_hash SET STATISTICS 0, ALTER mark SET STATISTICS 0;

-- The apps, versions and domains that a device has named since that day, as sorted keyed hashes of four bytes.
CREATE TABLE device_names (
    device_id integer PRIMARY KEY REFERENCES devices ON DELETE CASCADE,
    since     date NOT NULL DEFAULT current_date,
    hashes    bytea NOT NULL
);
ALTER TABLE device_names ALTER hashes SET STORAGE EXTERNAL, ALTER hashes SET STATISTICS 0;

-- Whoever could take a backup still can. PUBLIC is left out, since the dashboards' reader is one of it.
DO $$
DECLARE
    reader text;
BEGIN
    FOR reader IN
        SELECT grantee::regrole::text FROM pg_class, aclexplode(relacl)
        WHERE oid = 'enrolments'::regclass AND privilege_type = 'SELECT' AND grantee <> 0
    LOOP
        EXECUTE 'GRANT SELECT ON sealing_key TO ' || reader;
    END LOOP;
END $$;
