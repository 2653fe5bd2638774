SELECT name, tenths(value) AS value, tenths(peers) AS peers, unit, place,
    CASE WHEN is_labelled(place, count(*) OVER ()) THEN label END AS label,
    axis_end(max(greatest(value, peers)) OVER ()) AS axis_end
FROM (SELECT *, row_number() OVER (ORDER BY sort_key) AS place FROM chart) AS placed
