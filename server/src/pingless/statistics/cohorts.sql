-- For each cohort: how many of its devices have connections, how far their apps overlap, and their median times.
WITH attempts AS (
    SELECT cohort, device_id, app, rtt_ms FROM ({rows}) AS every JOIN (VALUES {members}) AS members (cohort, device_id)
    USING (device_id)
), by_device AS (
    SELECT cohort, count(*) AS active, {quartiles} AS quartiles
    FROM (SELECT cohort, median(rtt_ms) AS ms FROM attempts GROUP BY cohort, device_id) AS own GROUP BY cohort
), by_app AS (
    SELECT cohort, sum(users * (users - 1)) / sum(users) AS others_with_app
    FROM (
        SELECT cohort, count(DISTINCT device_id) AS users FROM attempts WHERE app IS NOT NULL GROUP BY cohort, app
    ) AS used
    GROUP BY cohort
)
SELECT cohort, active, others_with_app, quartiles FROM by_device LEFT JOIN by_app USING (cohort)
