-- Troubles that began at some hour, under ids that stay as they are revised. No row names or counts on a single device.
CREATE TABLE incidents (
    id          text COLLATE "C" PRIMARY KEY,
    status      text NOT NULL CHECK (status IN ('open', 'closed', 'lapsed', 'retracted', 'merged')),
    began       timestamptz NOT NULL,
    ended       timestamptz,
    -- Where no end was seen: the last UTC day of the data that it was found in.
    data_until  date,
    merged_into text COLLATE "C",
    sources     text[] NOT NULL,
    -- As `diagnose --format json` has it. Null once the records behind it may have been deleted.
    finding     jsonb,
    found_at    timestamptz NOT NULL DEFAULT now(),
    revised_at  timestamptz NOT NULL DEFAULT now(),
    -- When its status is to be told. Null if it was history by the time it changed.
    news_at     timestamptz,
    -- The status that each destination of notifications last heard, by a short hash of its URL without the password.
    told        jsonb NOT NULL DEFAULT '{}'
);

-- What was found in the days around each week. The incidents are stitched together from these.
CREATE TABLE incident_weeks (
    monday      date PRIMARY KEY,
    -- Changes when those days' rows do.
    fingerprint text NOT NULL,
    data_until  date NOT NULL,
    findings    jsonb NOT NULL
);

-- pg_stats would keep figures from before a withdrawal.
ALTER TABLE incidents ALTER finding SET STATISTICS 0;
ALTER TABLE incident_weeks ALTER findings SET STATISTICS 0;

-- What the study holds, in brief. Uploads change recent days. Whatever changes `history` may change any day.
CREATE VIEW incident_inputs AS
SELECT
    (SELECT coalesce(sum(highest_batch), 0) FROM enrolments) AS uploads,
    (SELECT count(*) FROM withdrawals) AS withdrawals,
    concat_ws(' ',
        (SELECT count(*) FROM imports),
        (SELECT concat(count(*), '/', max(id)) FROM network_corrections),
        (SELECT concat(count(*), '/', max(id)) FROM devices WHERE source <> 'agent'),
        (SELECT array_agg(DISTINCT source) FROM devices)
    ) AS history;

-- One row, with the inputs of the last refresh that was finished.
CREATE TABLE incident_state (
    is_only      boolean PRIMARY KEY DEFAULT true CHECK (is_only),
    uploads      numeric,
    withdrawals  bigint,
    -- Retention empties this.
    history      text,
    refreshed_at timestamptz,
    -- When every week, and not only the recent ones, was last checked for changes.
    surveyed_at  timestamptz
);

-- Whoever could take a backup still can, and can list the incidents.
DO $$
DECLARE
    reader text;
BEGIN
    FOR reader IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_class, aclexplode(relacl) WHERE oid = 'withdrawals'::regclass AND privilege_type = 'SELECT'
    LOOP
        EXECUTE 'GRANT SELECT ON incidents, incident_inputs, incident_state TO ' || reader;
    END LOOP;
END $$;
