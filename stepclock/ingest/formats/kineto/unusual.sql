-- The traces that need more than reading: those with begins to pair, or that may hold several processes.
SELECT trace_id, bool_or(_edge IS NOT NULL) AS has_edges
FROM (
    SELECT trace_id, _edge FROM $details WHERE _edge IS NOT NULL OR _label IS NOT NULL
    UNION ALL
    SELECT trace_id, NULL
    FROM $events
    WHERE kind = 'call'
    GROUP BY trace_id
    HAVING min(pid) < max(pid) OR count(pid) NOT IN (0, count(*))
)
GROUP BY trace_id
