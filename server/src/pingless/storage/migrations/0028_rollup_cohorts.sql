ALTER TABLE rollup_periods
    -- The suspect cohorts, found with the diagnosis.
    ADD cohorts jsonb,
    -- A hash of which of its devices do not count. When one begins to, even a closed month has to be diagnosed again.
    ADD uncounted bigint NOT NULL DEFAULT 0;
ALTER TABLE rollup_periods ALTER cohorts SET STATISTICS 0;

CREATE OR REPLACE VIEW rollup_diagnoses AS
SELECT period, diagnosed_at, findings, tests, cohorts FROM rollup_periods AS p
WHERE parts = (SELECT count(*) FROM rollup_parts WHERE period = p.period AND id <= last_part);

-- The rollups have new breakdowns, so the next refresh makes every part again.
UPDATE rollup_parts SET is_stale = true;
UPDATE rollup_periods SET has_changed = true, is_urgent = true;
UPDATE rollup_state SET is_finished = false;
