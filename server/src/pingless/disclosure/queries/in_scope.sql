-- The rows of a `Scope`, as what follows FROM.
unnest(%(months)s::text[], %(isps)s::text[]) AS wanted (month, name) JOIN published_rows USING (month)
WHERE "table" = %(table)s
    AND (%(country)s::text IS NULL OR country = %(country)s)
    AND (%(app)s::text IS NULL OR app = %(app)s)
    AND (%(isps)s::text[] IS NULL OR isp = wanted.name)
    AND ("table" NOT IN ('isps', 'apps_by_isp') OR isp <> '')
    AND ("table" NOT IN ('apps', 'apps_by_isp') OR app <> '')
