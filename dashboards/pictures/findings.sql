SELECT name, cause, trouble, extent, devices, page_about(page, linked) || {filters} AS link, coalesce(rank, 0) AS place,
    coalesce(verdict, CASE
        WHEN diagnosed_at IS NULL THEN 'Being worked out.'
        ELSE 'None. That is no proof of health: the Findings page says what could not be tested.'
    END) AS verdict
FROM about LEFT JOIN chart ON true
