-- Whose resolver a DNS query went to: a home router's or the device's own, the ISP's, or anyone else's.
CREATE TYPE resolver AS ENUM ('local', 'isp', 'public');

-- Both are worked out when a row is stored, because addresses change hands. Older rows have neither.
ALTER TABLE measurements
    ADD hosting_asn bigint,
    ADD resolver resolver;
