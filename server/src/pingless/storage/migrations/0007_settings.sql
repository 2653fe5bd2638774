-- Every text that volunteers have been shown. `enrolments.consent_version` says which one a device accepted.
CREATE TABLE consents (
    version        text PRIMARY KEY,
    label          text NOT NULL,
    text           text NOT NULL,
    domains        text[] NOT NULL,
    first_shown_at timestamptz NOT NULL DEFAULT date_trunc('second', now())
);

-- One row for each change of the settings. The last is in force, and a database with none holds a trial.
CREATE TABLE study_settings (
    id               integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    applied_at       timestamptz NOT NULL DEFAULT date_trunc('second', now()),
    name             text NOT NULL,
    institution      text NOT NULL,
    contact          text NOT NULL,
    consent_version  text NOT NULL REFERENCES consents,
    retention_days   integer CHECK (retention_days > 0),
    end_date         date,
    invitation_codes text[] NOT NULL
);
