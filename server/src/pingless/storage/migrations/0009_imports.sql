-- What has been imported: a hash of each file and one of its rows, for each of its devices. They go with the devices,
-- so a simulation that was replaced can be imported again.
CREATE TABLE imports (
    digest    bytea NOT NULL,
    device_id integer NOT NULL REFERENCES devices ON DELETE CASCADE,
    PRIMARY KEY (digest, device_id)
);
CREATE INDEX ON imports (device_id);
