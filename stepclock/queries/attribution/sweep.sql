-- The one-clock rule: each instant of each device goes to the first bucket that is running.

-- With dependent launch, work starts while a collective on its own stream still runs, only to wait for its result. So
-- it hides nothing, and counts from that collective's end.
CREATE VIEW _early_starts AS
WITH shared_streams AS (
    SELECT trace_id, device, stream FROM _kernels GROUP BY ALL HAVING bool_or(bucket = 'comm') AND NOT bool_and(bucket = 'comm')
)
SELECT trace_id, event_id, max(if(bucket = 'comm', start_ns + dur_ns, NULL)) OVER earlier AS ready_ns
FROM _kernels
SEMI JOIN shared_streams USING (trace_id, device, stream)
WHERE NOT _on_cpu()
WINDOW earlier AS (
    PARTITION BY trace_id, device, stream ORDER BY start_ns, launch_ns, event_id
    ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
)
QUALIFY bucket <> 'comm' AND ready_ns > start_ns;

-- Within a bucket the work that started first holds the instant, so each keeps only what earlier work leaves over.
CREATE VIEW _held AS
SELECT * FROM (
    SELECT
        trace_id, device, bucket, event_id,
        greatest(begun_ns, max(to_ns) OVER earlier) AS from_ns,
        to_ns
    FROM (
        SELECT trace_id, device, bucket, event_id, greatest(start_ns, ready_ns) AS begun_ns, start_ns + dur_ns AS to_ns
        FROM _kernels
        LEFT JOIN _early_starts USING (trace_id, event_id)
    )
    WINDOW earlier AS (
        PARTITION BY trace_id, device, bucket ORDER BY begun_ns, event_id
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
)
WHERE from_ns < to_ns;

-- In a lane of intervals that do not overlap, each start notes its interval's number and each end notes 0. So the lane's
-- last note says which interval is open, provided that an end sorts before a start at the same instant.
--
-- Buckets, steps and the GPU window are such lanes. Each is back at 0 when a device's points end, so one pass over sorted
-- points serves all devices.
CREATE TABLE _segments AS
WITH lanes AS (
    SELECT trace_id, device, bucket AS lane, event_id + 1 AS number, from_ns, to_ns FROM _held
    UNION ALL SELECT trace_id, device, 'step', step + 1, start_ns, end_ns FROM _steps WHERE start_ns < end_ns
    UNION ALL SELECT trace_id, device, 'window', 1, start_ns, end_ns FROM _gpu_windows WHERE start_ns < end_ns
),
points AS (
    SELECT trace_id, device, lane, unnest([from_ns, to_ns]) AS at_ns, unnest([number, 0]) AS note
    FROM lanes
    ORDER BY trace_id, device, at_ns, note > 0
),
swept AS (
    SELECT
        trace_id, device, at_ns, lead(at_ns) OVER () AS next_ns,
        coalesce(last_value(if(lane = 'attention', note, NULL) IGNORE NULLS) OVER so_far, 0) AS attention,
        coalesce(last_value(if(lane = 'compute', note, NULL) IGNORE NULLS) OVER so_far, 0) AS compute,
        coalesce(last_value(if(lane = 'comm', note, NULL) IGNORE NULLS) OVER so_far, 0) AS comm,
        coalesce(last_value(if(lane = 'memory', note, NULL) IGNORE NULLS) OVER so_far, 0) AS memory,
        coalesce(last_value(if(lane = 'step', note, NULL) IGNORE NULLS) OVER so_far, 0) AS open_step,
        coalesce(last_value(if(lane = 'window', note, NULL) IGNORE NULLS) OVER so_far, 0) AS open_window
    FROM points
    WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)
)
SELECT
    trace_id,
    device,
    (nullif(open_step, 0) - 1)::INTEGER AS step,
    at_ns AS start_ns,
    next_ns - at_ns AS dur_ns,
    CASE
        WHEN attention > 0 THEN 'attention'
        WHEN compute > 0 THEN 'compute'
        WHEN comm > 0 THEN 'comm'
        WHEN memory > 0 THEN 'memory'
        ELSE 'idle'
    END AS bucket,
    coalesce(nullif(attention, 0), nullif(compute, 0), nullif(comm, 0), nullif(memory, 0)) - 1 AS event_id,
    comm > 0 AND (attention > 0 OR compute > 0) AS hides_comm,
    open_window > 0 AS in_gpu_window
FROM swept
WHERE next_ns > at_ns AND (open_window > 0 OR open_step > 0);
