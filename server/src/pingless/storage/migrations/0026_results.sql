-- A month's data package. Its files are kept as they were written, so that no upgrade or setting changes a byte.
-- A month that an earlier release published has none, and neither licence nor citation, until it is published again.
ALTER TABLE publications ADD licence text, ADD citation text;
CREATE TABLE publication_files (
    month   text REFERENCES publications ON DELETE CASCADE,
    name    text COLLATE "C",
    sha256  text NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (month, name)
);
-- Without compression, a piece of a file can be read without all that comes before it.
ALTER TABLE publication_files ALTER content SET STORAGE EXTERNAL;

-- Findings and incidents that the operator has published. No row names or counts on a single device.
CREATE TABLE notices (
    -- The only id that outsiders see. An incident's own is a hash of its first hour, which could be guessed from it.
    id           uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    -- What the operator calls it: 'finding ID' or 'incident ID'.
    reference    text NOT NULL UNIQUE,
    published_at timestamptz NOT NULL DEFAULT date_trunc('second', now()),
    updated_at   timestamptz NOT NULL DEFAULT date_trunc('second', now()),
    -- The rounded figures and their words, sources and credit. Null once it is retracted.
    finding      jsonb
);

-- The next three tables repeat `publications` in pieces, so that a page reads only its own rows. A trigger fills them,
-- so they are right after a restore too.
CREATE TABLE published_months (
    month     text PRIMARY KEY REFERENCES publications ON DELETE CASCADE,
    sources   text[] NOT NULL,
    countries integer NOT NULL,
    isps      integer NOT NULL,
    apps      integer NOT NULL,
    rows      integer NOT NULL
);

CREATE TABLE published_rows (
    month   text REFERENCES publications ON DELETE CASCADE,
    -- Its place in `publications.figures`, from 1.
    number  integer,
    "table" text,
    source  text,
    kind    text,
    -- 'ZZ' if it is unknown.
    country text COLLATE "C" NOT NULL,
    isp     text COLLATE "C",
    app     text COLLATE "C",
    devices integer,
    figures jsonb NOT NULL,
    PRIMARY KEY (month, number)
);
CREATE INDEX ON published_rows ("table", month, country, isp);
CREATE INDEX ON published_rows (app, "table", month) WHERE app IS NOT NULL;

-- Each month's ISPs, by country, and its apps.
CREATE TABLE published_names (
    month   text REFERENCES publications ON DELETE CASCADE,
    "table" text,
    country text COLLATE "C",
    name    text COLLATE "C",
    -- Those of its largest row.
    devices integer,
    -- An ISP's names and AS numbers, by which it is known again after it has been renamed.
    aliases text[] COLLATE "C" NOT NULL,
    PRIMARY KEY ("table", month, country, name)
);

CREATE FUNCTION index_publication(of_month text, all_figures jsonb) RETURNS void LANGUAGE sql BEGIN ATOMIC
    INSERT INTO published_rows
    SELECT of_month, number, one ->> 'table', one ->> 'source', one ->> 'kind', coalesce(one ->> 'country', 'ZZ'),
           one ->> 'isp', one ->> 'app', (one ->> 'devices')::integer, one
    FROM jsonb_array_elements(all_figures) WITH ORDINALITY AS listed (one, number);

    INSERT INTO published_names
    SELECT of_month, 'isps', country, isp, max(devices) FILTER (WHERE "table" = 'isps'), array_agg(DISTINCT alias)
    FROM published_rows, LATERAL (
        SELECT isp
        UNION ALL SELECT jsonb_array_elements_text(figures -> 'other_names')
        UNION ALL SELECT 'AS' || jsonb_array_elements_text(figures -> 'asns')
    ) AS known (alias)
    WHERE month = of_month AND isp <> '' GROUP BY country, isp HAVING bool_or("table" = 'isps')
    UNION ALL
    SELECT of_month, 'apps', 'ZZ', app, max(devices), '{}'
    FROM published_rows WHERE month = of_month AND "table" = 'apps' AND app <> '' GROUP BY app;

    INSERT INTO published_months
    SELECT of_month,
           ARRAY(SELECT DISTINCT source FROM published_rows WHERE month = of_month ORDER BY source),
           count(DISTINCT country) FILTER (WHERE country <> 'ZZ'),
           count(*) FILTER (WHERE "table" = 'isps'), count(*) FILTER (WHERE "table" = 'apps'),
           jsonb_array_length(all_figures)
    FROM published_names WHERE month = of_month;
END;

CREATE FUNCTION index_new_publication() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM index_publication(NEW.month, NEW.figures);
    RETURN NULL;
END $$;
CREATE TRIGGER indexing AFTER INSERT ON publications FOR EACH ROW EXECUTE FUNCTION index_new_publication();
SELECT index_publication(month, figures) FROM publications;

CALL grant_select_like('publications', 'publication_files', 'notices', 'published_months');
