-- Which devices count towards findings and public figures. See docs/reference/provenance.md.

CREATE VIEW devices_set_aside AS
SELECT id AS device_id FROM devices WHERE set_aside
UNION
SELECT device_id FROM enrolments JOIN invitations ON code = lower(trim(invitation_code)) WHERE set_aside;

-- Each device that does not count on its own, and why. One that shares a network block counts as `counts_as`, if that
-- is set. No block has more than one device that counts, however its devices are linked to other blocks.
CREATE VIEW uncounted AS
WITH members AS (
    SELECT device_id, upload_days >= 3 AS is_established, grade = 'attested' AS is_attested,
        -- A negative mark stands for an address that a proxy hid.
        grade IS DISTINCT FROM 'attested'
            AND EXISTS (SELECT FROM device_blocks AS seen WHERE seen.device_id = id AND mark < 0) AS is_hidden
    FROM enrolments JOIN devices ON id = device_id
    WHERE NOT EXISTS (SELECT FROM devices_set_aside AS aside WHERE aside.device_id = id)
), blocks AS (
    -- A block is led by the first of its established devices to have joined.
    SELECT device_id, count(*) OVER block AS size,
        nullif(min(device_id) FILTER (WHERE is_established) OVER block, device_id) AS leader
    FROM device_blocks JOIN members USING (device_id) WHERE is_attested IS NOT TRUE AND NOT is_hidden
    WINDOW block AS (PARTITION BY asn, mark)
), doubtful AS (
    SELECT device_id,
        CASE
            WHEN is_hidden THEN 'hidden_address'
            WHEN max(size) > 50 THEN 'crowd'
            WHEN NOT is_established THEN 'new'
            ELSE 'shared_block'
        END AS reason,
        CASE WHEN min(leader) = max(leader) THEN min(leader) END AS leader
    FROM members LEFT JOIN blocks USING (device_id)
    GROUP BY device_id, is_established, is_hidden
    HAVING is_hidden OR max(size) > 50 OR NOT is_established OR count(leader) > 0
)
SELECT own.device_id, own.reason,
    CASE WHEN own.reason = 'shared_block' AND led_by.device_id IS NULL THEN own.leader END AS counts_as
FROM doubtful AS own LEFT JOIN doubtful AS led_by ON led_by.device_id = own.leader
UNION ALL
SELECT device_id, 'set_aside', NULL FROM devices_set_aside;

-- The agents that joined together: unattested ones from one block, and any in one hour with one code and grade.
CREATE VIEW cohort_members AS
SELECT left(encode(sha256(convert_to(key, 'UTF8')), 'hex'), 8) AS cohort, together_in, device_id,
    (enrolled_at AT TIME ZONE 'UTC')::date AS joined, lower(trim(invitation_code)) AS invitation
-- A study without codes stores whatever a device sends as one, which must not set it apart.
FROM enrolments JOIN devices ON id = device_id LEFT JOIN invitations ON code = lower(trim(invitation_code)), LATERAL (
    SELECT 'one network block', concat_ws(' ', asn, mark) FROM device_blocks AS blocks
    WHERE blocks.device_id = id AND mark >= 0 AND grade IS DISTINCT FROM 'attested'
    UNION ALL
    SELECT 'one hour', concat_ws(' ', floor(date_part('epoch', enrolled_at) / 3600), grade, code)
) AS together (together_in, key);

-- Setting devices aside may change any day's incidents.
CREATE OR REPLACE VIEW incident_inputs AS
SELECT
    (SELECT coalesce(sum(highest_batch), 0) FROM enrolments) AS uploads,
    (SELECT count(*) FROM withdrawals) AS withdrawals,
    concat_ws(' ',
        (SELECT count(*) FROM imports),
        (SELECT concat(count(*), '/', max(id)) FROM network_corrections),
        (SELECT concat(count(*), '/', max(id)) FROM devices WHERE source <> 'agent'),
        (SELECT array_agg(DISTINCT source) FROM devices),
        (SELECT sum(hashint4(device_id)) FROM devices_set_aside)
    ) AS history;

-- Gives a privilege to read the relations to each role that can read `model`.
CREATE PROCEDURE grant_select_like(model regclass, VARIADIC relations regclass[]) LANGUAGE plpgsql AS $$
DECLARE
    reader text;
BEGIN
    FOR reader IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_class, aclexplode(relacl) WHERE oid = model AND privilege_type = 'SELECT'
    LOOP
        EXECUTE format('GRANT SELECT ON %s TO %s', array_to_string(relations, ', '), reader);
    END LOOP;
END $$;
CALL grant_select_like('devices', 'uncounted', 'devices_set_aside');
CALL grant_select_like('enrolments', 'cohort_members');
