-- What the server has seen for itself of each device. See docs/reference/protocol.md.

ALTER TABLE devices
    -- Null unless an agent. `attested`, or else the reason why not.
    ADD grade text COLLATE "C",
    ADD set_aside boolean NOT NULL DEFAULT false;

ALTER TABLE enrolments
    -- On how many UTC days, by the server's clock, a batch with records was stored.
    ADD upload_days integer NOT NULL DEFAULT 0,
    ADD last_upload_day date;

-- The network block in which the server first saw a device, for each autonomous system.
CREATE TABLE device_blocks (
    device_id integer NOT NULL REFERENCES devices ON DELETE CASCADE,
    -- 0 if unknown.
    asn       bigint NOT NULL,
    -- 16 bits of a keyed hash of the /24 or /48.
    mark      integer NOT NULL,
    PRIMARY KEY (device_id, asn)
);
ALTER TABLE device_blocks ALTER asn SET STATISTICS 0, ALTER mark SET STATISTICS 0;

-- Each code that the settings have listed, or that `pingless invitations add` has made.
CREATE TABLE invitations (
    -- `enrolments` has it as it was typed, so compare with lower(trim(invitation_code)).
    code      text PRIMARY KEY CHECK (code = lower(code)),
    -- Such a code admits devices although the settings do not list it.
    is_added  boolean NOT NULL DEFAULT false,
    uses      integer NOT NULL DEFAULT 0,
    -- Null for no limit.
    most_uses integer CHECK (most_uses > 0),
    withdrawn boolean NOT NULL DEFAULT false,
    set_aside boolean NOT NULL DEFAULT false
);

-- Works out what rows from before this migration lack. A restore calls it too, since its backup may be that old.
CREATE PROCEDURE complete_provenance() LANGUAGE sql AS $$
    UPDATE devices SET grade = 'unattested' WHERE source = 'agent' AND grade IS NULL;

    UPDATE enrolments SET upload_days = days, last_upload_day = last_day
    FROM (
        SELECT device_id, count(DISTINCT day) AS days, max(day) AS last_day
        FROM batches, LATERAL (SELECT (received_at AT TIME ZONE 'UTC')::date) AS utc (day)
        WHERE stored_records > 0 GROUP BY device_id
    ) AS uploaded
    WHERE enrolments.device_id = uploaded.device_id AND last_upload_day IS NULL;

    INSERT INTO invitations AS known (code, uses)
    SELECT code, count(device_id)
    FROM (SELECT DISTINCT lower(unnest(invitation_codes)) FROM study_settings) AS listed (code)
    LEFT JOIN enrolments ON lower(trim(invitation_code)) = code
    GROUP BY code
    ON CONFLICT (code) DO UPDATE SET uses = greatest(known.uses, excluded.uses);
$$;
CALL complete_provenance();

-- Whoever could read the devices can still tell which of them count, and whoever could take a backup still can.
DO $$
DECLARE
    reader text;
BEGIN
    FOR reader IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_class, aclexplode(relacl) WHERE oid = 'devices'::regclass AND privilege_type = 'SELECT'
    LOOP
        EXECUTE 'GRANT SELECT ON device_blocks TO ' || reader;
    END LOOP;
    FOR reader IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_class, aclexplode(relacl) WHERE oid = 'enrolments'::regclass AND privilege_type = 'SELECT'
    LOOP
        EXECUTE 'GRANT SELECT ON invitations TO ' || reader;
    END LOOP;
END $$;
