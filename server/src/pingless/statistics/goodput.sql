-- Each device's transfers in each direction. Of two middle steps the lower is its median, since none lies between.
SELECT {keys}, count(*) AS transfers, max(CASE WHEN 2 * place <= total + 1 THEN goodput_kbps END) AS median_kbps,
    median(round_trip_ms) AS rtt_ms
FROM (
    SELECT *, row_number() OVER (PARTITION BY {keys} ORDER BY goodput_kbps) AS place,
        count(*) OVER (PARTITION BY {keys}) AS total
    FROM ({transfers}) AS transfers WHERE goodput_kbps IS NOT NULL AND flags & {unusable} = 0
) AS ranked
GROUP BY {keys}
