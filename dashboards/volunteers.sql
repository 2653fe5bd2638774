-- Who joined and who stays. A device that has withdrawn leaves nothing behind, so it is in none of these.

CREATE OR REPLACE FUNCTION dashboards.monday_of(day date) RETURNS date LANGUAGE sql IMMUTABLE
RETURN day - (day - DATE '0001-01-01') % 7;

CREATE OR REPLACE VIEW dashboards.members AS
SELECT id AS device_id,
    coalesce(dashboards.invitation_label(code), CASE source WHEN 'agent' THEN '(none)' ELSE '(' || source || ')' END)
        COLLATE "C" AS invitation,
    coalesce((enrolled_at AT TIME ZONE 'UTC')::date, first_day) AS joined_day,
    CASE source WHEN 'agent' THEN least(
        (SELECT retention_days FROM study_settings ORDER BY id DESC LIMIT 1),
        (SELECT retention_days FROM study_settings WHERE consent_version = enrolments.consent_version ORDER BY id DESC LIMIT 1)
    ) END AS retention_days
FROM devices
LEFT JOIN enrolments ON enrolments.device_id = id
-- A study without codes stores whatever a device sends as one.
LEFT JOIN invitations ON code = lower(trim(invitation_code))
LEFT JOIN (SELECT device_id, min(first_day) AS first_day FROM rollup_parts GROUP BY device_id) AS seen ON seen.device_id = id
WHERE id NOT IN (SELECT device_id FROM dashboards.left_out);
COMMENT ON VIEW dashboards.members IS 'Each device, its invitation, and the day of its enrolment or else of its first record.';

CREATE OR REPLACE VIEW dashboards.volunteer_weeks AS
SELECT DISTINCT period, country, network, radio, device_id, dashboards.monday_of(key1::date) AS week
FROM dashboards.device_figures WHERE breakdown = 'activity_by_day';
COMMENT ON VIEW dashboards.volunteer_weeks IS 'The weeks in which each device has a record that the four filters select.';

-- The period selects by the day of joining, and the other filters by where a device has ever measured. What a device
-- did afterwards is taken from all its records.
CREATE OR REPLACE VIEW dashboards.volunteers AS
SELECT period, country, network, radio, device_id, invitation, dashboards.monday_of(joined_day) AS joined_week,
    joined_day IS NOT NULL AND (joined_day < since OR joined_day > until) IS NOT TRUE AS joined_in_period,
    last_day IS NOT NULL AS has_records,
    coalesce(last_day > today - 7, false) AS is_active,
    coalesce(weeks, '{}') AS active_weeks,
    (today - dashboards.monday_of(joined_day)) / 7 AS whole_weeks,
    -- How many of its first weeks retention has reached. Whether it was active in them is no longer known.
    greatest(0, (today - retention_days - dashboards.monday_of(joined_day) + 6) / 7) AS expired_weeks
FROM (
    SELECT device_id, country, network, radio FROM rollup_choices WHERE period = 'All time'
    UNION SELECT id, 'All', 'All', 'All' FROM devices
) AS places
JOIN dashboards.members USING (device_id)
LEFT JOIN (
    SELECT device_id, max(key1)::date AS last_day, array_agg(dashboards.monday_of(key1::date)) AS weeks
    FROM dashboards.device_figures
    WHERE (period, country, network, radio, breakdown) = ('All time', 'All', 'All', 'All', 'activity_by_day')
    GROUP BY device_id
) AS activity USING (device_id)
CROSS JOIN (SELECT period, since, until FROM dashboards.about) AS periods
CROSS JOIN (SELECT (now() AT TIME ZONE 'UTC')::date AS today) AS clock;
COMMENT ON VIEW dashboards.volunteers IS 'Each device, when it joined, and whether it has a record in the last 7 days.';

CREATE OR REPLACE VIEW dashboards.standings AS
SELECT id AS device_id, coalesce(grade, source) AS grade, CASE reason
    WHEN 'set_aside' THEN 'Set aside'
    WHEN 'new' THEN 'Not yet: too few days of uploads'
    WHEN 'hidden_address' THEN 'No: a proxy hides its address'
    WHEN 'crowd' THEN 'No: a crowd in one network block'
    WHEN 'shared_block' THEN 'Only with the others of its network block'
    ELSE 'Counts on its own'
END AS standing
FROM devices LEFT JOIN uncounted ON device_id = id
WHERE id NOT IN (SELECT device_id FROM dashboards.left_out WHERE reason = 'simulated');
COMMENT ON VIEW dashboards.standings IS 'Each device''s grade, or else its source, and whether findings count it.';
