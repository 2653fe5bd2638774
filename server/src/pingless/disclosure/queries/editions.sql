SELECT month, published_at, credit, licence, citation, sources, countries, isps, apps, rows
FROM publications JOIN published_months USING (month)
WHERE NOT retracted
ORDER BY month
