-- The rollups are now kept for each device and period, so that a change is followed only in its own periods. The next
-- refresh makes them again.

-- These views stay, empty, so that whatever a researcher has built on them does. `pingless dashboards` fills them in.
DO $$
DECLARE
    emptied text;
BEGIN
    FOR emptied IN
        SELECT format('CREATE OR REPLACE VIEW dashboards.%I AS SELECT %s WHERE false', relname, string_agg(
            format('NULL::%s%s AS %I', format_type(atttypid, atttypmod),
                ' COLLATE ' || nullif(attcollation, 0)::regcollation, attname),
            ', ' ORDER BY attnum
        ))
        FROM pg_class AS c JOIN pg_attribute ON attrelid = c.oid
        WHERE relnamespace = to_regnamespace('dashboards')
            AND relname IN ('figures', 'choices', 'findings', 'tests', 'proxies', 'about')
        GROUP BY relname
    LOOP
        EXECUTE emptied;
    END LOOP;
END $$;

DROP VIEW rollup_backlog;
DROP TABLE rollup_choices, rollup_medians, rollup_periods;
TRUNCATE rollup_devices, rollup_names, rollup_changes;

-- What is left lists the devices whose changes are followed. Any other device's days have yet to be looked up.
ALTER TABLE rollup_devices DROP deliveries, DROP first_day, DROP last_day, DROP today, DROP refreshed_at;

-- `refreshed_at` is now when the last refresh began. Null still asks for another.
ALTER TABLE rollup_state
    -- The day from which the rolling periods are counted.
    ADD today date,
    ADD is_finished boolean NOT NULL DEFAULT false;

CREATE TABLE rollup_periods (
    period       text COLLATE "C" PRIMARY KEY,
    since        date,
    until        date,
    -- Its figures have every change up to the first of these times, and its findings up to the second.
    refreshed_at timestamptz,
    diagnosed_at timestamptz,
    -- Whether its rows have changed since the diagnosis, and whether by a change that may not wait for the night.
    has_changed  boolean NOT NULL,
    is_urgent    boolean NOT NULL,
    -- How many parts it had when it was diagnosed, and the last one's id. They show if one has been deleted since.
    parts        integer,
    last_part    bigint,
    proxied_isps text[],
    findings     jsonb,
    tests        jsonb
);

-- A part is one device in one period: what a refresh computes, or leaves alone.
CREATE TABLE rollup_parts (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    device_id integer NOT NULL REFERENCES rollup_devices ON DELETE CASCADE,
    period    text COLLATE "C" NOT NULL,
    is_stale  boolean NOT NULL DEFAULT true,
    -- As they were when it was last computed.
    rows      bigint NOT NULL DEFAULT 0,
    first_day date,
    UNIQUE (device_id, period)
);
CREATE INDEX ON rollup_parts (period, id);

-- Which of a part's attempts each choice of filters selects. Choices that select the same ones share a scope.
CREATE TABLE rollup_choices (
    part_id   bigint NOT NULL,
    device_id integer NOT NULL,
    scope     integer NOT NULL,
    period    text COLLATE "C" NOT NULL,
    country   text COLLATE "C" NOT NULL,
    network   text COLLATE "C" NOT NULL,
    radio     text COLLATE "C" NOT NULL
);
CREATE INDEX ON rollup_choices (part_id);
CREATE INDEX ON rollup_choices (period, country, network, radio);

-- A part's own figures in one breakdown. The arrays have an element for each group, one scope after another: a row for
-- each scope would take more space than its figures.
CREATE TABLE rollup_medians (
    part_id       bigint NOT NULL,
    breakdown     text COLLATE "C" NOT NULL,
    -- The scope s has the elements after bounds[s], up to bounds[s + 1].
    bounds        integer[] NOT NULL,
    keys1         text[] COLLATE "C",
    keys2         text[] COLLATE "C",
    keys3         text[] COLLATE "C",
    attempts      bigint[] NOT NULL,
    medians_ms    double precision[] NOT NULL,
    failure_rates double precision[] NOT NULL,
    PRIMARY KEY (part_id, breakdown)
);

DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY '{bounds,keys1,keys2,keys3,attempts,medians_ms,failure_rates}'::text[] LOOP
        -- pg_stats would keep a deleted device's apps and domains.
        EXECUTE format('ALTER TABLE rollup_medians ALTER %I SET STATISTICS 0', name);
        -- PostgreSQL's own compression takes longer than computing the figures does.
        BEGIN
            EXECUTE format('ALTER TABLE rollup_medians ALTER %I SET COMPRESSION lz4', name);
        EXCEPTION WHEN feature_not_supported THEN
            EXECUTE format('ALTER TABLE rollup_medians ALTER %I SET STORAGE EXTERNAL', name);
        END;
    END LOOP;
END $$;

-- This stands in for two foreign keys, which COPY would check row by row, in a third of its time.
CREATE FUNCTION delete_figures_of_parts() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    ids bigint[] := ARRAY(SELECT id FROM deleted);
BEGIN
    DELETE FROM rollup_choices WHERE part_id = ANY (ids);
    DELETE FROM rollup_medians WHERE part_id = ANY (ids);
    RETURN NULL;
END $$;
CREATE TRIGGER delete_figures AFTER DELETE ON rollup_parts REFERENCING OLD TABLE AS deleted
FOR EACH STATEMENT EXECUTE FUNCTION delete_figures_of_parts();

-- The periods whose diagnosis may be shown: none of the devices that it read has been deleted.
CREATE VIEW rollup_diagnoses AS
SELECT period, diagnosed_at, findings, tests FROM rollup_periods AS p
WHERE parts = (SELECT count(*) FROM rollup_parts WHERE period = p.period AND id <= last_part);
