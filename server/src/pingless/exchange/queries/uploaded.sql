-- The devices that have uploaded some round trips of a file. The server may have corrected their clock, so the times
-- need only be the same number of seconds apart. Only an upload says whether its clock was checked. For any engine.
SELECT device_id
FROM {measurements} JOIN (VALUES {round_trips}) AS own (own_app, own_rtt_us, own_second)
    ON own_app = coalesce(app, '') AND own_rtt_us = round(rtt_ms * 1000)::bigint
WHERE clock_checked IS NOT NULL AND {period}
GROUP BY device_id, floor(date_part('epoch', time)) - own_second
HAVING count(DISTINCT own_rtt_us) >= {least}
LIMIT 1
