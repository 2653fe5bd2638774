DELETE FROM sessions AS s
USING unnest(%s::integer[], %s::bigint[]) AS doubtful (device_id, session_id)
WHERE (s.device_id, s.session_id) = (doubtful.device_id, doubtful.session_id)
  AND NOT EXISTS (SELECT FROM coverage AS c WHERE (c.device_id, c.session_id) = (s.device_id, s.session_id))
  AND NOT EXISTS (SELECT FROM measurements AS m WHERE (m.device_id, m.session_id) = (s.device_id, s.session_id))
  AND NOT EXISTS (SELECT FROM archive_holdings WHERE device_id = s.device_id AND s.session_id = ANY(session_ids))
