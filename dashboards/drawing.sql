-- What the charts' queries call to choose, word and lay out their rows. Superset parses each query several times, so
-- whatever is long lives here.

-- The value of a dashboard's filter while it is unset. Where one is set, Superset puts its value in place of the call.
CREATE OR REPLACE FUNCTION dashboards.chosen(filter text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE WHEN filter = 'period' THEN 'All time' WHEN filter IN ('country', 'network', 'radio') THEN 'All' END;

CREATE OR REPLACE FUNCTION dashboards.selection(subject text, period text, country text, network text, radio text)
RETURNS text LANGUAGE sql STABLE
RETURN concat_ws(' · ', subject, period,
    CASE country WHEN 'All' THEN 'all countries' ELSE country END,
    CASE network WHEN 'All' THEN 'all networks' WHEN 'wifi' THEN 'Wi-Fi' ELSE network END,
    upper(nullif(radio, 'All'))
);

CREATE OR REPLACE FUNCTION dashboards.synthetic_mark() RETURNS text LANGUAGE sql STABLE
RETURN coalesce((SELECT 'SYNTHETIC DATA · ' FROM dashboards.about WHERE 'synthetic' = ANY (sources) LIMIT 1), '');

-- Whether a name holds what was searched for, if anything was.
CREATE OR REPLACE FUNCTION dashboards.has_text(name text, wanted text) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN wanted IS NULL OR strpos(lower(name COLLATE "default"), lower(wanted COLLATE "default")) > 0;

CREATE OR REPLACE FUNCTION dashboards.url_encoded(value text) RETURNS text LANGUAGE sql STABLE STRICT
RETURN (
    SELECT string_agg(CASE
        WHEN letter ~ '[A-Za-z0-9._-]' THEN letter
        ELSE regexp_replace(encode(convert_to(letter, 'UTF8'), 'hex'), '..', '%\&', 'g')
    END, '' ORDER BY place)
    FROM string_to_table(value COLLATE "C", NULL) WITH ORDINALITY AS letters (letter, place)
);

-- The address of the page about one `isp`, `app`, `domain` or `invitation`. What `url_filters` gives is to follow it.
CREATE OR REPLACE FUNCTION dashboards.page_about(subject text, name text) RETURNS text LANGUAGE sql STABLE STRICT
RETURN format(
    '/pingless/%s?%s=%s&', CASE subject WHEN 'invitation' THEN 'volunteers' ELSE subject END, subject,
    dashboards.url_encoded(name)
);

CREATE OR REPLACE FUNCTION dashboards.url_filters(period text, country text, network text, radio text)
RETURNS text LANGUAGE sql STABLE
RETURN concat_ws('&',
    'period=' || dashboards.url_encoded(period), 'country=' || dashboards.url_encoded(nullif(country, 'All')),
    'network=' || dashboards.url_encoded(nullif(network, 'All')), 'radio=' || dashboards.url_encoded(nullif(radio, 'All'))
);

CREATE OR REPLACE FUNCTION dashboards.network_name(network text, radio text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE network WHEN 'wifi' THEN 'Wi-Fi' ELSE initcap(coalesce(network, 'unknown')) END
    || coalesce(' ' || upper(radio), '');

CREATE OR REPLACE FUNCTION dashboards.utc(moment timestamptz) RETURNS text LANGUAGE sql STABLE
RETURN to_char(moment AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI "UTC"');

-- What a finding is about, and how large it is: a time, or a share of attempts beside the share to expect.
CREATE OR REPLACE FUNCTION dashboards.trouble(symptom text, excess_ms float8, rate float8, expected_rate float8)
RETURNS text LANGUAGE sql STABLE
RETURN CASE WHEN rate IS NULL THEN round(excess_ms) || ' ms slower' || CASE symptom WHEN 'load' THEN ' under load' ELSE '' END ELSE concat(
    round(100 * rate::numeric, 1),
    CASE symptom WHEN 'failures' THEN '% fail' WHEN 'loss' THEN '% sent again' ELSE '% very slow' END,
    ', against ' || round(100 * expected_rate::numeric, 1) || '%'
) END;

-- Rounds as the tables do. Going through `numeric` would round twice.
CREATE OR REPLACE FUNCTION dashboards.tenths(value float8) RETURNS float8 LANGUAGE sql STABLE
RETURN to_char(value, 'FM9999999999990.0')::float8;

-- A round number that is at least this one, and whose half is round too.
CREATE OR REPLACE FUNCTION dashboards.axis_end(greatest_value float8) RETURNS float8 LANGUAGE sql IMMUTABLE
RETURN (
    SELECT min(step * 10 ^ floor(log(most)))
    FROM greatest(greatest_value, 1) AS most, unnest('{1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10}'::numeric[]) AS step
    WHERE step * 10 ^ floor(log(most)) >= most
)::numeric;

-- Five labels fit side by side on a phone.
CREATE OR REPLACE FUNCTION dashboards.is_labelled(place bigint, places bigint) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN (place - 1) % ((places + 4) / 5) = 0;

-- The steps of an axis of days or weeks. It keeps the last 1,100, so that one stray date cannot make it endless.
CREATE OR REPLACE FUNCTION dashboards.calendar(first_day date, last_day date, days integer)
RETURNS TABLE (day date, place bigint, label text) LANGUAGE sql STABLE ROWS 100
BEGIN ATOMIC
    SELECT day, place, CASE WHEN dashboards.is_labelled(place, places) THEN
        to_char(day, CASE WHEN places * days > 300 THEN 'Mon YYYY' ELSE 'FMDD Mon' END)
    END
    FROM least((last_day - first_day) / days + 1, CASE WHEN last_day IS NOT NULL THEN 1100 END) AS places,
        generate_series(1, places) AS place, LATERAL (SELECT last_day - (places - place) * days) AS step (day);
END;

-- Where the columns of a distribution begin. Each is about half as wide again as the last.
CREATE OR REPLACE FUNCTION dashboards.band_edges() RETURNS float8[] LANGUAGE sql IMMUTABLE
RETURN '{0, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300, 500, 700, 1000}'::float8[];

CREATE OR REPLACE FUNCTION dashboards.band_of(ms float8) RETURNS integer LANGUAGE sql IMMUTABLE
RETURN width_bucket(ms, dashboards.band_edges());

CREATE OR REPLACE VIEW dashboards.time_bands AS
SELECT place, from_ms || coalesce(' to ' || below_ms || ' ms', ' ms or more') AS name,
    CASE WHEN place % 3 = 2 THEN from_ms || coalesce('–' || below_ms, '+') END AS label
FROM (
    SELECT place, from_ms, lead(from_ms) OVER (ORDER BY place) AS below_ms
    FROM unnest(dashboards.band_edges()) WITH ORDINALITY AS edges (from_ms, place)
) AS bands;
COMMENT ON VIEW dashboards.time_bands IS 'The columns of a distribution.';

CREATE OR REPLACE FUNCTION dashboards.page_of_trouble(isp text, domain text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE WHEN isp IS NOT NULL THEN 'isp' WHEN domain IS NOT NULL THEN 'domain' ELSE 'app' END;

CREATE OR REPLACE VIEW dashboards.incident_spans AS
SELECT id, status, subject, cause, isp, hosting, domain, app, began, ended, began AT TIME ZONE 'UTC' AS since,
    coalesce(ended AT TIME ZONE 'UTC', data_until + 1) AS until,
    dashboards.trouble(symptom, excess_ms, rate, expected_rate) AS trouble,
    dashboards.page_of_trouble(isp, domain) AS page, coalesce(isp, domain, app) AS linked
FROM dashboards.incidents WHERE status IN ('open', 'closed', 'lapsed') AND symptom IS NOT NULL;
COMMENT ON VIEW dashboards.incident_spans IS 'The incidents that stand, as the charts mark them.';

CREATE OR REPLACE VIEW dashboards.described_findings AS
SELECT period, rank, cause, isp, hosting, domain, app, devices, excess_ms, low_ms, high_ms,
    rate, rate_low, rate_high, expected_rate,
    concat_ws(' to ', isp, coalesce(domain, hosting), app || coalesce(' ' || app_version, '')) AS name,
    dashboards.page_of_trouble(isp, domain) AS page, coalesce(isp, domain, app) AS linked,
    CASE symptom
        WHEN 'delay' THEN 'Added delay'
        WHEN 'load' THEN 'Added delay while the link is busy: ' || coalesce(load_direction, 'both')
        WHEN 'failures' THEN 'Attempts that fail' WHEN 'loss' THEN 'First packets sent again' ELSE 'Very slow attempts'
    END || CASE WHEN rate IS NULL THEN '' ELSE ' (grey is what to expect)' END AS heading,
    dashboards.trouble(symptom, excess_ms, rate, expected_rate) AS trouble,
    concat_ws(', ',
        coalesce(
            'From ' || dashboards.utc(began), 'From ' || f.since, 'From version ' || app_version,
            'From the start of the data on '
                || (SELECT min(first_day) FROM rollup_parts WHERE period = f.period)
        ),
        coalesce('until ' || dashboards.utc(ended), 'until ' || f.until, 'no end seen'),
        'daily from ' || local_hours[1] || ':00 to ' || local_hours[2] + 1 || ':00 local time'
    ) AS extent,
    replace(sentence || ' ' || "check", '`', '') AS verdict
FROM dashboards.findings AS f;
COMMENT ON VIEW dashboards.described_findings IS 'The findings in the words of the charts.';

-- The ranks of a period's findings that can touch a choice of filters.
CREATE OR REPLACE FUNCTION dashboards.findings_in_reach(text, text, text, text) RETURNS SETOF integer LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH seen AS NOT MATERIALIZED (
        SELECT breakdown, key1 FROM dashboards.figures WHERE (period, country, network, radio) = ($1, $2, $3, $4)
    )
    SELECT rank FROM dashboards.findings
    WHERE period = $1 AND (
        ($2, $3, $4) = ('All', 'All', 'All')
        OR $2 IN ('All', coalesce(in_country, $2)) AND $3 IN ('All', coalesce(on_network, $3))
            AND (isp IS NULL OR isp IN (SELECT key1 FROM seen WHERE breakdown = 'tcp_by_isp'))
            AND (hosting IS NULL OR hosting IN (SELECT key1 FROM seen WHERE breakdown = 'tcp_by_hosting'))
            AND (app IS NULL OR app IN (SELECT key1 FROM seen WHERE breakdown = 'tcp_by_app'))
    );
END;
