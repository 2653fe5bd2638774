SELECT name, country, devices FROM published_names
WHERE "table" = %(table)s AND month = %(month)s
    AND strpos(lower(name COLLATE "default"), lower(%(containing)s)) > 0
ORDER BY devices DESC, name, country
LIMIT %(most)s OFFSET %(skipped)s
