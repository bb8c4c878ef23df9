-- A CUDA graph replaces the dispatch of a stretch of launches by one call. It cannot hold a sync, a stall, a long pause in
-- the host's code, a copy from the host or an optimizer that is not fused, and pays only from about 20 launches on.
WITH stops AS (
    SELECT trace_id, host_start_ns AS at_ns FROM _sampled_stalls WHERE cause <> 'profiler'
),
launches AS (
    SELECT
        w.*, s.at_ns AS stop_ns,
        w.category = 'host_to_device' OR (w.trace_id, w.event_id) IN (SELECT trace_id, event_id FROM _unfused_updates)
            AS is_left_out,
        coalesce(launch_ns - lag(launch_ns) OVER (PARTITION BY w.trace_id ORDER BY launch_ns) > 2_000_000, false) AS follows_pause
    FROM _sampled_work AS w
    ASOF LEFT JOIN stops AS s ON s.trace_id = w.trace_id AND w.launch_ns >= s.at_ns
    WHERE launch_ns IS NOT NULL
),
numbered AS (
    SELECT *, count_if(is_left_out OR follows_pause) OVER (PARTITION BY trace_id ORDER BY launch_ns) AS breaks FROM launches
),
stretches AS (
    SELECT
        *, coalesce(lag(launch_ns) OVER (stretch ORDER BY launch_ns), host_start_ns) AS since_ns,
        hash(trace_id, device, step, stop_ns, breaks) AS stretch_id
    FROM numbered
    WHERE NOT is_left_out
    WINDOW stretch AS (PARTITION BY trace_id, step, stop_ns, breaks)
),
long_stretches AS (
    SELECT stretch_id FROM stretches GROUP BY ALL HAVING count(DISTINCT launch_id) >= 20
),
-- Where most kernels share their launch with others, the job replays graphs already. A server that decodes may still
-- replay only the pieces between its attention kernels.
graphs AS (
    SELECT
        2 * count(*) <= sum(kernels) AS has_graphs,
        has_graphs AND bool_and(decodes) AND sum(if(kernels = 1, attention_ns, -attention_ns)) > 0 AS has_pieces
    FROM (
        SELECT
            count(*) AS kernels, sum(dur_ns) FILTER (bucket = 'attention') AS attention_ns,
            bool_and(step_kind IS NOT DISTINCT FROM 'decode') AS decodes
        FROM launches
        LEFT JOIN (SELECT trace_id, device, step, kind AS step_kind FROM _steps) USING (trace_id, device, step)
        GROUP BY trace_id, launch_id
    )
)
SELECT
    trace_id, weight, since_ns AS host_start_ns, launch_ns - since_ns AS host_ns, 0.02 AS kept, launch_ns - since_ns AS time_ns,
    event_id, true AS is_graphed, coalesce(phase, 'the step') AS place, if(has_pieces, 'pieces', NULL) AS detail,
    if(is_kernel AND bucket <> 'comm', greatest(dur_ns - 200, dur_ns / 2), NULL) AS best_ns  -- kernels start faster in a graph
FROM stretches, graphs
WHERE stretch_id IN (FROM long_stretches) AND (has_pieces OR NOT has_graphs)
