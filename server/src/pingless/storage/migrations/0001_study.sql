-- Null means unknown, withheld or not applicable. The files in schema/ define each field.

CREATE TYPE kind AS ENUM ('tcp', 'dns', 'quic', 'ping');
CREATE TYPE outcome AS ENUM ('ok', 'refused', 'timeout', 'unreachable', 'aborted', 'nxdomain', 'servfail');
CREATE TYPE timing AS ENUM ('kernel_tcp', 'kernel_receive', 'event_loop');
CREATE TYPE owner_kind AS ENUM ('app', 'browser', 'system_resolver');
CREATE TYPE domain_source AS ENUM ('question', 'sni', 'own_dns', 'shared_dns', 'unverified_sni');
CREATE TYPE resolver_scope AS ENUM ('link', 'private', 'public');
CREATE TYPE tls_version AS ENUM ('1.0', '1.1', '1.2', '1.3');
CREATE TYPE network_type AS ENUM ('wifi', 'cellular', 'ethernet', 'other');
CREATE TYPE radio AS ENUM ('2g', '3g', '4g', '5g');
CREATE TYPE private_dns AS ENUM ('off', 'opportunistic', 'strict');

-- Whatever measured. An agent's name is its id in hexadecimal.
CREATE TABLE devices (
    id     integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source text NOT NULL,
    name   text COLLATE "C" NOT NULL,
    UNIQUE (source, name)
);

-- The devices that run an agent, and what their volunteers agreed to.
CREATE TABLE enrolments (
    device_id            integer PRIMARY KEY REFERENCES devices ON DELETE CASCADE,
    key_hash             bytea NOT NULL UNIQUE,
    enrolled_at          timestamptz NOT NULL DEFAULT date_trunc('second', now()),
    consent_version      text NOT NULL,
    platform             text NOT NULL,
    platform_version     text,
    model                text,
    agent_version        text,
    invitation_code      text,
    withdrawal_code_hash bytea NOT NULL,
    highest_batch        bigint NOT NULL DEFAULT 0
);
CREATE INDEX ON enrolments (withdrawal_code_hash);

-- All that is left of a device that has withdrawn.
CREATE TABLE withdrawals (
    key_hash bytea PRIMARY KEY
);

CREATE TABLE batches (
    device_id        integer NOT NULL REFERENCES devices ON DELETE CASCADE,
    number           bigint NOT NULL,
    received_at      timestamptz NOT NULL DEFAULT date_trunc('second', now()),
    agent_version    text,
    stored_records   integer NOT NULL,
    rejected_records integer NOT NULL,
    dropped_records  numeric(20) NOT NULL,
    PRIMARY KEY (device_id, number)
);

CREATE TABLE sessions (
    device_id      integer NOT NULL REFERENCES devices ON DELETE CASCADE,
    session_id     bigint NOT NULL,
    network        network_type,
    radio          radio,
    carrier_code   text,
    signal_dbm     smallint,
    roaming        boolean,
    metered        boolean,
    utc_offset_min smallint,
    private_dns    private_dns,
    asn            bigint,
    isp            text COLLATE "C",
    country        text COLLATE "C",
    PRIMARY KEY (device_id, session_id)
);

-- When a device was measuring.
CREATE TABLE coverage (
    device_id  integer NOT NULL REFERENCES devices ON DELETE CASCADE,
    session_id bigint,
    start      timestamptz NOT NULL,
    duration_s integer NOT NULL
);
CREATE INDEX ON coverage (device_id, start);

-- One row for each attempt. It holds every dimension of a summary itself, so that no summary needs a
-- join, and a deleted device leaves no name behind in a shared table. The columns that summaries read
-- come first, since PostgreSQL unpacks a row from its start. There is no foreign key, which COPY would
-- check row by row.
CREATE TABLE measurements (
    time              timestamptz NOT NULL,
    rtt_ms            double precision,
    device_id         integer NOT NULL,
    flags             integer NOT NULL DEFAULT 0,
    kind              kind,
    outcome           outcome,
    network           network_type,
    radio             radio,
    app               text COLLATE "C",
    domain            text COLLATE "C",
    hosting           text COLLATE "C",
    isp               text COLLATE "C",
    country           text COLLATE "C",
    app_version       text COLLATE "C",
    alpn              text COLLATE "C",
    ip                inet,
    ip_version        smallint,
    clock_checked     boolean,
    tls_resumed       boolean,
    port              integer,
    owner_kind        owner_kind,
    domain_source     domain_source,
    timing            timing,
    dns_type          integer,
    resolver_scope    resolver_scope,
    tls_version       tls_version,
    session_id        bigint,
    wait_ms           double precision,
    tls_first_byte_ms double precision,
    tls_handshake_ms  double precision,
    quic_version      bigint
);
-- Summaries read whole chunks, so an index on time would only slow ingest.
SELECT create_hypertable('measurements', 'time', chunk_time_interval => interval '7 days', create_default_indexes => false);
CREATE INDEX ON measurements (device_id);
