-- What the trace shows to be in use. Scheduling is overlapped if, in most of the sampled steps, the host is past its last
-- wait while the GPU still has work that was launched before it.
WITH waits AS (
    SELECT s.trace_id, s.step, coalesce(max(y.host_start_ns + y.host_ns), any_value(s.host_end_ns)) AS resumed_ns
    FROM _sampled_steps AS s
    LEFT JOIN _sampled_syncs AS y ON y.trace_id = s.trace_id AND y.host_start_ns BETWEEN s.host_start_ns AND s.host_end_ns
    GROUP BY ALL
),
leads AS (
    SELECT max(start_ns + dur_ns - resumed_ns) AS lead_ns
    FROM waits
    JOIN _sampled_kernels USING (trace_id, step)
    WHERE launch_ns < resumed_ns
    GROUP BY trace_id, step
)
SELECT
    coalesce(2 * count_if(lead_ns > 100_000) > count(*), false) AS has_overlap,
    EXISTS (FROM _activity_names SEMI JOIN _members USING (trace_id) WHERE activity = 'graph_launch') AS has_graphs,
    EXISTS (FROM _sampled_work WHERE _is_inductors(name)) AS is_compiled
FROM leads
