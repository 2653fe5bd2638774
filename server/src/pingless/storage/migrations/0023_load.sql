-- PostgreSQL lets no statement of this transaction use an added label, and all missing migrations share one.
ALTER TYPE kind ADD VALUE 'stun';
ALTER TYPE kind ADD VALUE 'transfer';
ALTER TYPE domain_source ADD VALUE 'http_host';

CREATE TYPE load AS ENUM ('idle', 'light', 'heavy');
CREATE TYPE load_direction AS ENUM ('download', 'upload', 'both');

ALTER TABLE measurements ADD load load, ADD load_direction load_direction, ADD goodput_kbps integer;
