-- In a month that lacks the name, an ISP that shares an alias with it is the same one. That holds only if there is just
-- one, and it was not published beside it: those are ISPs that have been merged or split.
WITH named AS (
    SELECT month, name, aliases FROM published_names
    WHERE "table" = 'isps' AND month = ANY(%(months)s) AND country = %(country)s
), latest AS (
    SELECT * FROM named WHERE name = %(isp)s ORDER BY month DESC LIMIT 1
)
SELECT named.month, coalesce(min(named.name) FILTER (WHERE named.name = %(isp)s), min(named.name))
FROM named, latest
WHERE named.name = %(isp)s OR (
    named.aliases && latest.aliases
    AND named.name NOT IN (SELECT name FROM named WHERE month = (SELECT month FROM latest))
)
GROUP BY named.month
HAVING bool_or(named.name = %(isp)s) OR count(*) = 1
ORDER BY named.month
