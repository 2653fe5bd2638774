-- The look-up files that have named rows. An edition stays when it is no longer used, because its names do.
CREATE TABLE lookup_sources (
    edition     text PRIMARY KEY,
    kind        text NOT NULL,
    built_at    timestamptz NOT NULL,
    loaded_at   timestamptz NOT NULL DEFAULT now(),
    attribution text NOT NULL
);

-- Finds what a carrier's network is called where a device could ask.
CREATE INDEX ON sessions (carrier_code, device_id, session_id)
    WHERE carrier_code IS NOT NULL AND asn IS NOT NULL AND roaming IS NOT TRUE;
