-- What the heaviest callers have stored lately, as the time at which their allowance is whole again. A slot is 17 bits
-- of a hash of an address or a key. A row is worth nothing a day later, so it need not reach the write-ahead log.
CREATE UNLOGGED TABLE allowances (
    rate    text NOT NULL,
    slot    integer NOT NULL,
    full_at timestamptz NOT NULL,
    PRIMARY KEY (rate, slot)
);

-- When the oldest backup that this study was restored from was taken. A device that joined after that enrols again,
-- and still has records from before.
ALTER TABLE study_identity ADD enrolments_lost_since timestamptz;
