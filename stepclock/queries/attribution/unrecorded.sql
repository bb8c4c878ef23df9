-- Work that the trace lacks is not idle time. A profiler records only what is launched after it starts, so the GPU can
-- look empty while it runs what was queued before.

-- The stretch of a trace's first step in which its work sat queued, or a sync blocked, with no work on any of its
-- GPUs. It must last a tenth of the step. The step then starts after it, so little of the step's own work may have run
-- before: a hundredth or, on the stronger evidence of a sync, a tenth.
-- Without markers the first inferred step stands in, from the trace's first work on, or else the whole trace.
CREATE TEMP TABLE _unrecorded_stretches AS
WITH first_markers AS (
    SELECT trace_id, min(start_ns) AS marker_ns, arg_min(end_ns, start_ns) AS closes_ns FROM _step_markers GROUP BY ALL
),
candidates AS (
    SELECT
        trace_id, marker_ns, marker_ns AS owns_from_ns, greatest(closes_ns, max(work_end_ns)) AS end_ns,
        sum(work_ns) AS own_ns
    FROM first_markers
    JOIN _marker_owners USING (trace_id, marker_ns)
    GROUP BY trace_id, marker_ns, closes_ns
    UNION ALL
    SELECT
        trace_id, min(start_ns), NULL, coalesce(max(end_ns) FILTER (step = 1), max(end_ns)),
        coalesce(sum(end_ns - start_ns) FILTER (step = 1), sum(end_ns - start_ns))
    FROM _unmarked_work
    LEFT JOIN _inferred_owners USING (trace_id, event_id)
    GROUP BY trace_id
),
first_steps AS (
    SELECT * FROM candidates ANTI JOIN _stated_steps USING (trace_id) WHERE NOT _on_cpu()
),
-- The emptiness before each piece of work that runs by the end of that step.
gaps AS (
    SELECT
        trace_id, launch_id, launch_ns, greatest(marker_ns, max(start_ns + dur_ns) OVER earlier) AS from_ns,
        start_ns AS to_ns, greatest((end_ns - marker_ns) // 10, _launch_gap_ns()) AS least_ns,
        coalesce(sum(if(launch_ns >= owns_from_ns OR owns_from_ns IS NULL, dur_ns, 0)) OVER earlier, 0) / own_ns AS share_before
    FROM _work
    JOIN first_steps USING (trace_id)
    WHERE start_ns < end_ns
    WINDOW earlier AS (PARTITION BY trace_id ORDER BY start_ns, event_id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
    QUALIFY to_ns - from_ns > least_ns AND share_before < 0.1
),
waits AS (
    SELECT g.trace_id, greatest(from_ns, e.start_ns + e.dur_ns) AS from_ns, to_ns, least_ns
    FROM gaps AS g
    JOIN _events AS e ON e.trace_id = g.trace_id AND e.event_id = g.launch_id
    WHERE share_before < 0.01
    UNION ALL
    -- There are at most ten gaps of that length.
    SELECT trace_id, greatest(from_ns, start_ns), least(to_ns, start_ns + dur_ns), least_ns
    FROM gaps
    JOIN (SELECT trace_id, start_ns, dur_ns FROM _stalling_events WHERE kind = 'call' AND cause = 'sync') USING (trace_id)
    WHERE dur_ns > least_ns
)
SELECT trace_id, min(from_ns) AS from_ns, max(to_ns) AS to_ns FROM waits WHERE to_ns - from_ns > least_ns GROUP BY ALL;
