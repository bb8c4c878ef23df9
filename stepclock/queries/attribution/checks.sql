-- Signs that a trace misses work or misstates it, counted for warnings. `dur_ns` is how large the fault is.

CREATE TABLE _doubts AS
WITH launches AS (
    SELECT trace_id, correlation, start_ns, activity = 'graph_launch' AS is_graph
    FROM _events
    JOIN _activity_names USING (trace_id, kind, name)
    WHERE kind = 'call' AND activity IN ('launch', 'graph_launch') AND NOT _on_cpu()
),
-- Work still queued when the profiler stops is normal. But all that was launched before a device sync has run, and so
-- has all before the last launch that ran.
known_to_have_run AS (
    SELECT trace_id, max(launch_ns) AS last_ns
    FROM (
        SELECT trace_id, launch_ns FROM _work
        UNION ALL
        SELECT trace_id, start_ns
        FROM _stalling_events
        SEMI JOIN (SELECT * FROM _activity_names WHERE activity = 'device_sync') USING (trace_id, kind, name)
    )
    GROUP BY ALL
),
-- A launch that is being captured into a graph runs nothing.
capture_edges AS (
    SELECT trace_id, start_ns, contains(name, 'BeginCapture') AS is_capturing
    FROM _events
    SEMI JOIN (FROM _names WHERE kind = 'call' AND regexp_matches(name, '(Begin|End)Capture')) USING (trace_id, kind, name)
),
lost AS (
    SELECT l.*
    FROM (FROM launches ANTI JOIN _work USING (trace_id, correlation)) AS l
    ASOF LEFT JOIN capture_edges AS c USING (trace_id, start_ns)
    LEFT JOIN known_to_have_run USING (trace_id)
    WHERE (l.start_ns < last_ns OR l.is_graph) AND is_capturing IS NOT true
        OR trace_id NOT IN (SELECT trace_id FROM _gpu_windows)
),
-- Neighbours on a stream overlap by microseconds. ROCm can overstate a duration by seconds.
long_work AS (
    SELECT *, unnest(generate_series(_coarse_bin(start_ns), _coarse_bin(start_ns + dur_ns))) AS bin
    FROM _work
    WHERE dur_ns >= 4_000_000 AND NOT _on_cpu()
),
overrunning AS (
    SELECT DISTINCT trace_id, w.event_id
    FROM (SELECT *, _coarse_bin(start_ns) AS bin FROM _work) AS later
    JOIN long_work AS w USING (trace_id, device, stream, bin)
    WHERE later.start_ns > w.start_ns AND later.start_ns + 4_000_000 < w.start_ns + w.dur_ns
        AND later.correlation <> w.correlation
)
SELECT trace_id, if(is_graph, 'lost_graph', 'lost_kernel') AS doubt, count(*) AS events, NULL::BIGINT AS dur_ns
FROM lost
GROUP BY trace_id, doubt
UNION ALL
SELECT trace_id, 'overrun', count(*), NULL FROM overrunning GROUP BY ALL
UNION ALL
-- The two clocks of a sound trace agree to some tens of microseconds.
SELECT trace_id, 'gpu_clock_off', count(*), max(launch_ns - start_ns) FROM _work WHERE launch_ns - start_ns > 100_000 GROUP BY ALL
UNION ALL
SELECT trace_id, 'unrecorded_work', 1, to_ns - from_ns FROM _unrecorded_stretches
UNION ALL
SELECT trace_id, 'unrecorded_idle', 1, to_ns - greatest(from_ns, min(start_ns)) AS in_window_ns
FROM _unrecorded_stretches
JOIN _gpu_windows USING (trace_id)
GROUP BY trace_id, from_ns, to_ns
HAVING in_window_ns > 0
UNION ALL
SELECT trace_id, if(is_late_start, 'late_rank', 'maybe_late_rank'), 1, longest_comm_ns
FROM _owning_markers
ANTI JOIN _stated_steps USING (trace_id)
WHERE is_late_start OR may_be_late_start
UNION ALL
SELECT trace_id, 'late_rank', 1, max(late_comm_ns)
FROM _periods
ANTI JOIN _stated_steps USING (trace_id)
WHERE late_comm_ns IS NOT NULL
GROUP BY trace_id;
