SELECT month, published_at, is_fair, credit, licence, citation, sources, countries, isps, apps, rows
FROM publications JOIN published_months USING (month)
WHERE NOT retracted
ORDER BY month
