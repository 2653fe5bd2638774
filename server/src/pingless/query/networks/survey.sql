-- The names in some devices' attempts, in the columns of `network_names`, with the last day of each. For any engine.
SELECT device_id, 'isp', coalesce(asn, 0), coalesce(isp, ''), coalesce(country, ''), coalesce(code, ''), max(last_day)
FROM (
    SELECT device_id, session_id, isp, country, max({day}) AS last_day
    FROM {measurements} WHERE {whose}
    GROUP BY device_id, session_id, isp, country
) AS stays
LEFT JOIN (
    SELECT device_id, session_id, asn,
        -- Another study's file may give the SIM's code on Wi-Fi too, where it says nothing of the ISP.
        CASE WHEN roaming IS NOT TRUE AND coalesce(network, 'cellular') = 'cellular' THEN carrier_code END AS code
    FROM sessions WHERE {whose}
) AS sessions USING (device_id, session_id)
WHERE isp <> '' OR asn <> 0
GROUP BY 1, 3, 4, 5, 6
UNION ALL
SELECT device_id, 'hosting', coalesce(hosting_asn, 0), coalesce(hosting, ''), '', '', max({day})
FROM {measurements} WHERE {whose} AND (hosting <> '' OR hosting_asn <> 0)
GROUP BY 1, 3, 4
