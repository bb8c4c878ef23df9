-- The calls that launch a CUDA graph.
WITH spans AS (
    SELECT unnest($traces) AS trace_id, unnest($since) AS since_ns, unnest($until) AS until_ns
)
SELECT trace_id, start_ns, dur_ns
FROM _events
JOIN spans USING (trace_id)
SEMI JOIN (FROM _activity_names WHERE activity = 'graph_launch' AND starts_with(name, 'cu')) USING (trace_id, kind, name)
WHERE trace_id BETWEEN $first AND $last AND start_ns >= since_ns AND start_ns < until_ns AND dur_ns > 0
ORDER BY trace_id, start_ns
