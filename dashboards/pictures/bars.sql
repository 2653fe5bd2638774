-- One wide interval must not shrink every bar, so it may run off the axis.
SELECT name, tenths(value) AS value, tenths(low) AS low, tenths(high) AS high, tenths(base) AS base, unit, devices, remark,
    CASE WHEN is_ranked THEN section ELSE concat_ws(': ', section, 'Too few devices to rank') END AS section,
    is_ranked, page_about(page, linked) || {filters} AS link, out_of, place,
    tenths(greatest(1, max(greatest(value, base, least(coalesce(high, 0), 1.5 * value))) OVER (PARTITION BY unit))) AS axis_end
FROM (
    SELECT *, row_number() OVER (ORDER BY section, is_ranked DESC, sort_key, name) AS place, count(*) OVER () AS out_of
    FROM chart WHERE value IS NOT NULL
) AS ranked
WHERE place <= {limit}
