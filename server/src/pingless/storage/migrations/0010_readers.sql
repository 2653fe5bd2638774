-- Who may ask the API for any figure. A token itself is shown once, and never stored.
CREATE TABLE api_tokens (
    name       text PRIMARY KEY,
    token_hash bytea NOT NULL UNIQUE,
    issued_at  timestamptz NOT NULL DEFAULT date_trunc('second', now())
);

-- The public tables of a month, as first published. They are never computed again, even after a retraction,
-- since the difference between two editions could be one device.
CREATE TABLE publications (
    month        text PRIMARY KEY,
    published_at timestamptz NOT NULL DEFAULT date_trunc('second', now()),
    retracted    boolean NOT NULL DEFAULT false,
    credit       text,
    figures      jsonb NOT NULL
);
