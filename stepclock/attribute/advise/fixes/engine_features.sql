-- What the trace shows to be in use. Scheduling is overlapped if, in most of the sampled steps, the host is past its last
-- wait while the GPU still has work of that step.
WITH ends AS (
    SELECT
        (SELECT max(start_ns + dur_ns) FROM _sampled_kernels AS k WHERE (k.trace_id, k.step) = (s.trace_id, s.step)) AS work_ns,
        coalesce((
            SELECT max(y.host_start_ns + y.host_ns)
            FROM _sampled_syncs AS y
            WHERE y.trace_id = s.trace_id AND y.host_start_ns BETWEEN s.host_start_ns AND s.host_end_ns
        ), s.host_end_ns) AS waits_ns
    FROM _sampled_steps AS s
)
SELECT
    coalesce(2 * count_if(work_ns - waits_ns > 100_000) > count(*), false) AS has_overlap,
    EXISTS (FROM _activity_names SEMI JOIN _members USING (trace_id) WHERE activity = 'graph_launch') AS has_graphs,
    EXISTS (FROM _sampled_work WHERE regexp_matches(name, '^triton_(poi|red|per)_')) AS is_compiled
FROM ends
