-- The first source that has any rows, and more of them than fit in an answer.
SELECT (
    SELECT jsonb_object_agg(key, value) FROM jsonb_each(figures)
    WHERE key IN ('source', 'app', 'isp', 'country', 'devices', 'device_median_ms', 'other_names', 'asns')
)
FROM (
    SELECT figures FROM published_rows
    WHERE "table" = 'apps_by_isp' AND month = %(month)s AND kind = 'tcp' AND source = ANY(%(sources)s)
    ORDER BY array_position(%(sources)s::text[], source), devices DESC, number
    LIMIT 50000
) AS largest
