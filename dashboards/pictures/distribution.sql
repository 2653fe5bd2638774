SELECT name, tenths(100.0 * own / sum(own) OVER ()) AS value, '%' AS unit, own AS devices, place, label,
    tenths(100.0 * others / nullif(sum(others) OVER (), 0)) AS peers,
    axis_end(100.0 * greatest(max(own) OVER () / sum(own) OVER (), max(others) OVER () / nullif(sum(others) OVER (), 0))) AS axis_end
FROM (
    SELECT name, place, label, coalesce(own, 0) AS own, coalesce(others, 0) AS others FROM time_bands
    LEFT JOIN (SELECT band_of(value) AS place, count(*) AS own FROM chart GROUP BY 1) AS own USING (place)
    LEFT JOIN (SELECT band_of(value) AS place, count(*) AS others FROM peers GROUP BY 1) AS others USING (place)
) AS counted
WHERE EXISTS (SELECT 1 FROM chart)
