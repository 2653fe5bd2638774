SELECT country, figures ->> 'network' AS network, count(*) AS isps,
       min((figures -> 'device_median_ms')::float8) AS fastest_ms,
       max((figures -> 'device_median_ms')::float8) AS slowest_ms
FROM published_rows
WHERE "table" = 'isps' AND month = %(month)s AND source = %(source)s AND kind = %(kind)s AND isp <> ''
GROUP BY 1, 2
ORDER BY sum(devices) DESC, 1, 2
