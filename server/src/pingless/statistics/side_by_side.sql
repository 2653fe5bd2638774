-- One row for each device in each stratum: how many attempts were judged and failed, and every usable time.
SELECT
    {keys},
    count(*) AS attempts,
    count(*) FILTER (WHERE {judged}) AS judged,
    count(*) FILTER (WHERE {failed}) AS failed,
    array_agg(sample_ms) FILTER (WHERE sample_ms IS NOT NULL) AS times
FROM ({attempts}) AS selected
GROUP BY {keys}
