-- Rows keep the names that they were stored with. Queries work out from these tables which names are one ISP or one
-- hosting network, so a correction applies to every row at once and can be undone. See docs/reference/networks.md.

-- Each name that a device's rows have, with what came beside it. Unknown is '' or 0, so that all of it can be the key.
-- It is kept for each device, so that a deleted device leaves no name behind.
CREATE TABLE network_names (
    device_id    integer NOT NULL REFERENCES devices ON DELETE CASCADE,
    -- The column of `measurements` that has the name: 'isp' or 'hosting'.
    dimension    text COLLATE "C" NOT NULL,
    asn          bigint NOT NULL,
    name         text COLLATE "C" NOT NULL,
    country      text COLLATE "C" NOT NULL,
    carrier_code text COLLATE "C" NOT NULL,
    -- By the server's clock, which no device can set back.
    first_stored timestamptz NOT NULL,
    -- The UTC day of the newest row with this name. Retention goes by it.
    last_day     date NOT NULL,
    PRIMARY KEY (device_id, dimension, asn, name, country, carrier_code)
);

-- The devices whose names are all listed, and how many rows of `imports` each had by then. Uploads list their own
-- names. Those of any other rows are listed by the next query that needs them, which can read the archive too.
CREATE TABLE network_surveys (
    device_id integer PRIMARY KEY REFERENCES devices ON DELETE CASCADE,
    imports   bigint NOT NULL
);

-- What `pingless isps name`, `merge` and `split` were told. They apply in the order of their numbers.
CREATE TABLE network_corrections (
    id          integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    made_at     timestamptz NOT NULL DEFAULT date_trunc('second', now()),
    dimension   text NOT NULL,
    -- The networks that are one, each as [AS number or 0, name, country].
    networks    jsonb NOT NULL,
    -- What a split takes out of its one network, in the same form with only one of the three given.
    parts       jsonb NOT NULL,
    -- Null keeps the first one's name.
    name        text,
    description text NOT NULL
);

-- The stored names that a device's rollups show as another. SQL Lab's attempts are named by it too.
CREATE TABLE rollup_names (
    device_id integer NOT NULL REFERENCES rollup_devices ON DELETE CASCADE,
    dimension text COLLATE "C" NOT NULL,
    asn       bigint NOT NULL,
    name      text COLLATE "C" NOT NULL,
    country   text COLLATE "C" NOT NULL,
    shown_as  text COLLATE "C" NOT NULL,
    PRIMARY KEY (device_id, dimension, asn, name, country)
);

-- pg_stats would keep a deleted device's networks.
ALTER TABLE network_names ALTER asn SET STATISTICS 0, ALTER name SET STATISTICS 0, ALTER carrier_code SET STATISTICS 0;
ALTER TABLE rollup_names ALTER asn SET STATISTICS 0, ALTER name SET STATISTICS 0, ALTER shown_as SET STATISTICS 0;

-- Uploads no longer look a carrier's name up among the sessions.
DROP INDEX IF EXISTS sessions_carrier_code_device_id_session_id_idx;

-- The dashboards' findings were made by rules that have changed.
UPDATE rollup_periods SET fingerprint = '';
UPDATE rollup_state SET refreshed_at = NULL;

-- Whoever could read the measurements can still name them.
DO $$
DECLARE
    reader text;
BEGIN
    FOR reader IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_class, aclexplode(relacl) WHERE oid = 'measurements'::regclass AND privilege_type = 'SELECT'
    LOOP
        EXECUTE 'GRANT SELECT ON network_names, network_surveys, network_corrections, imports TO ' || reader;
    END LOOP;
END $$;
