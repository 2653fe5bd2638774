-- The UTC days on which a device's rows have changed since the last refresh of the rollups, which empties this.
-- Rows are only added, so that no upload waits for another or for a refresh.
CREATE TABLE rollup_changes (
    device_id integer NOT NULL REFERENCES devices ON DELETE CASCADE,
    first_day date NOT NULL,
    last_day  date NOT NULL,
    -- An upload may wait for the night where a period is large. What the operator or retention has done may not.
    is_urgent boolean NOT NULL DEFAULT false
);
