-- The spans in which the host is known to have been doing something other than feeding the GPU.

-- Only the threads that launch kernels can starve the GPU: a prefetching or watchdog thread waits at no cost.
CREATE TEMP TABLE _feeding_threads AS
SELECT DISTINCT trace_id, tid FROM _kernels WHERE is_kernel AND tid IS NOT NULL;

-- The events of any thread that could be a cause.
CREATE TEMP TABLE _stalling_events AS
SELECT trace_id, event_id, kind, tid, cause, blocks, enqueues, name, start_ns, dur_ns
FROM _events
JOIN _activity_names USING (trace_id, kind, name)
WHERE cause IS NOT NULL;

-- Garbage collection stops every Python thread, and the driver's own events have no thread to go by.
CREATE VIEW _stall_events AS
SELECT trace_id, event_id, e.tid, cause, enqueues, name, start_ns, dur_ns
FROM _stalling_events AS e
LEFT JOIN _feeding_threads AS t USING (trace_id, tid)
WHERE dur_ns > 0 AND (t.tid IS NOT NULL OR cause = 'gc' OR kind = 'other');

-- Gaps shorter than this are the ordinary cost of getting from one launch to the next.
CREATE MACRO _launch_gap_ns() AS 200_000;
-- The most that refilling the queue after a sync is charged to it. Past that, the host code itself is the problem.
CREATE MACRO _longest_refill_ns() AS 2_000_000;

-- Each sync, from the start of the op that forced it. It costs the lead that the host gave up, which is how long it
-- was blocked, or else the one launch gap that follows.
CREATE VIEW _syncs AS
WITH syncs AS (
    SELECT * FROM _stall_events WHERE cause = 'sync'
),
starts AS (
    SELECT trace_id, tid, event_id AS sync_id, start_ns AS at_ns, dur_ns AS sync_ns FROM syncs
),
labels AS (
    FROM _labels WHERE _is_near_instants(start_ns, dur_ns, 'starts')
),
forcing AS (
    SELECT
        trace_id, sync_id AS event_id,
        -- The ATen op as the user wrote it; failing that, the closest label.
        coalesce(arg_max(name, if(is_aten, dur_ns, NULL)), arg_min(name, dur_ns)) AS op,
        min(if(is_aten, start_ns, NULL)) AS op_ns
    FROM _instants_in_spans('starts', 'labels')
    WHERE dur_ns >= sync_ns
    GROUP BY trace_id, sync_id
),
timed AS (
    SELECT
        trace_id, event_id, coalesce(op || ' (' || name || ')', name) AS name,
        coalesce(op_ns, start_ns) AS from_ns, start_ns + dur_ns AS end_ns
    FROM syncs
    LEFT JOIN forcing USING (trace_id, event_id)
)
SELECT
    t.*,
    end_ns + greatest(least(end_ns - from_ns, _longest_refill_ns()), least(k.start_ns - end_ns, _launch_gap_ns())) AS to_ns
FROM timed AS t
ASOF LEFT JOIN (SELECT trace_id, end_ns AS start_ns FROM _open_gaps) AS k
    ON k.trace_id = t.trace_id AND k.start_ns >= t.end_ns;

-- Host spans that can name a place in the program.
CREATE VIEW _labels AS
SELECT trace_id, event_id, kind, tid, name, start_ns, dur_ns, starts_with(name, 'aten::') AS is_aten
FROM _events
WHERE kind IN ('op', 'annotation', 'frame') AND name NOT IN (FROM _profiler_step_names);

-- The first launch of a kernel loads its module, which older drivers do not record apart. No other launch takes so long
-- while the GPU has nothing to do.
CREATE VIEW _loading_launches AS
SELECT e.trace_id, e.event_id, e.name || ', loading a kernel for the first time' AS name, e.start_ns, e.dur_ns
FROM _events AS e
SEMI JOIN (SELECT * FROM _activity_names WHERE activity = 'launch') USING (trace_id, kind, name)
SEMI JOIN (
    SELECT trace_id, arg_min(launch_id, launch_ns) AS event_id FROM _kernels GROUP BY trace_id, device, class_id
) USING (trace_id, event_id)
WHERE e.dur_ns >= 2_000_000;

-- Within a cause the span that started first holds the instant.
CREATE TEMP TABLE _stalls AS
WITH spans AS (
    SELECT trace_id, event_id, cause, name, start_ns, start_ns + dur_ns AS to_ns FROM _stall_events WHERE cause <> 'sync'
    UNION ALL
    SELECT trace_id, event_id, 'sync', name, from_ns, to_ns FROM _syncs
    UNION ALL
    SELECT trace_id, event_id, 'compile', name, start_ns, start_ns + dur_ns FROM _loading_launches
    UNION ALL
    -- A sync returns soon after the GPU is done. If it blocks on, it waits for something else. Each span needs its own id.
    SELECT
        trace_id, event_id + (1::BIGINT << 40), 'unknown', name || ' waited for work that is not on this GPU''s row',
        start_ns, start_ns + dur_ns - _launch_gap_ns()
    FROM _stall_events
    WHERE cause = 'sync' AND NOT enqueues AND dur_ns >= 5 * _launch_gap_ns()
)
SELECT trace_id, event_id, cause, name, greatest(start_ns, max(to_ns) OVER earlier) AS from_ns, to_ns
FROM spans
WINDOW earlier AS (
    PARTITION BY trace_id, cause ORDER BY start_ns, to_ns DESC, event_id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
)
QUALIFY from_ns < to_ns;
