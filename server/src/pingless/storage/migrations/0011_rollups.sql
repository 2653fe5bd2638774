-- What the dashboards read. All of it can be made again from the measurements.

-- One row once the study keeps rollups, with what the last whole refresh covered.
CREATE TABLE rollup_state (
    is_only      boolean PRIMARY KEY DEFAULT true CHECK (is_only),
    refreshed_at timestamptz,
    devices      integer
);

CREATE TABLE rollup_devices (
    device_id    integer PRIMARY KEY REFERENCES devices ON DELETE CASCADE,
    -- How many batches and imports it covers. Null asks for a refresh.
    deliveries   bigint,
    first_day    date,
    last_day     date,
    -- The day from which "the last 7 days" were counted.
    today        date NOT NULL,
    refreshed_at timestamptz NOT NULL DEFAULT now()
);

-- Which of a device's attempts each choice of filters selects. Choices that select the same ones share a scope.
CREATE TABLE rollup_choices (
    device_id integer NOT NULL REFERENCES rollup_devices ON DELETE CASCADE,
    scope     integer NOT NULL,
    period    text COLLATE "C" NOT NULL,
    country   text COLLATE "C" NOT NULL,
    network   text COLLATE "C" NOT NULL,
    radio     text COLLATE "C" NOT NULL
);
CREATE INDEX ON rollup_choices (device_id);
CREATE INDEX ON rollup_choices (period, country, network, radio);

-- A device's own figures in one scope. The arrays have an element for each group of the breakdown.
CREATE TABLE rollup_medians (
    device_id     integer NOT NULL REFERENCES rollup_devices ON DELETE CASCADE,
    scope         integer NOT NULL,
    breakdown     text COLLATE "C" NOT NULL,
    keys1         text[] COLLATE "C",
    keys2         text[] COLLATE "C",
    keys3         text[] COLLATE "C",
    attempts      bigint[] NOT NULL,
    medians_ms    double precision[] NOT NULL,
    failure_rates double precision[] NOT NULL,
    PRIMARY KEY (breakdown, device_id, scope)
);
CREATE INDEX ON rollup_medians (device_id);
-- pg_stats would keep a deleted device's apps and domains.
ALTER TABLE rollup_medians
    ALTER keys1 SET STATISTICS 0, ALTER keys2 SET STATISTICS 0, ALTER keys3 SET STATISTICS 0,
    ALTER attempts SET STATISTICS 0, ALTER medians_ms SET STATISTICS 0, ALTER failure_rates SET STATISTICS 0;

-- Which of so many sorted medians, counted from each end, bound the 95% interval. The library fills it.
CREATE TABLE rollup_ranks (
    devices integer PRIMARY KEY,
    rank    integer NOT NULL
);

-- Each period's diagnosis.
CREATE TABLE rollup_periods (
    period       text COLLATE "C" PRIMARY KEY,
    since        date,
    until        date,
    -- Changes when the period's data does.
    fingerprint  text NOT NULL,
    proxied_isps text[] NOT NULL,
    findings     jsonb NOT NULL,
    tests        jsonb NOT NULL
);

-- The devices whose rollups are behind.
CREATE VIEW rollup_backlog AS
SELECT id AS device_id, now.deliveries
FROM devices
LEFT JOIN enrolments ON enrolments.device_id = id
LEFT JOIN (SELECT device_id, count(*) AS files FROM imports GROUP BY device_id) AS imported ON imported.device_id = id
LEFT JOIN rollup_devices AS done ON done.device_id = id,
LATERAL (SELECT coalesce(highest_batch, 0) + coalesce(files, 0) AS deliveries) AS now
WHERE done.deliveries IS DISTINCT FROM now.deliveries
   OR done.today < (now() AT TIME ZONE 'UTC')::date AND done.last_day > done.today - 30;
