-- The one-clock rule: each instant of each device goes to the first bucket that is running.

-- With dependent launch, work starts while a collective on its own stream still runs, only to wait for its result. So
-- it hides nothing, and counts from that collective's end.
-- As a view, its joins would hold memory that the sorts below need on a trace of 10 GB.
CREATE TEMP TABLE _early_starts AS
WITH comm AS (
    SELECT trace_id, device, stream, start_ns, dur_ns, launch_ns AS comm_launch_ns, event_id AS comm_id
    FROM _kernels
    WHERE bucket = 'comm' AND dur_ns > 0 AND NOT _on_cpu()
),
comm_bins AS (
    SELECT hash(trace_id, device, stream, unnest(_overlap_bins(start_ns, start_ns + dur_ns))) FROM comm
),
starts AS (
    SELECT trace_id, device, stream, event_id, launch_ns, start_ns AS at_ns
    FROM _kernels
    WHERE bucket <> 'comm' AND hash(trace_id, device, stream, _overlap_bin(start_ns)) IN (FROM comm_bins)
)
SELECT trace_id, event_id, max(start_ns + dur_ns) AS ready_ns
FROM _instants_in_spans('starts', 'comm')
WHERE start_ns < at_ns OR (comm_launch_ns, comm_id) < (launch_ns, event_id)
GROUP BY ALL;

-- Within a bucket the work that started first holds the instant, so each keeps only what earlier work leaves over.
-- One pass over sorted rows is three times as fast as a window for each bucket. So the buckets of all devices are laid
-- end to end on one long clock, each from its own `origin`.
CREATE VIEW _held AS
WITH sorted AS (
    SELECT
        trace_id, device, _coded_lane(bucket) AS bucket, event_id, greatest(start_ns, ready_ns) AS begun_ns,
        start_ns + dur_ns AS to_ns, hash(trace_id, device, bucket) >> 2 AS lane
    FROM _kernels
    LEFT JOIN _early_starts USING (trace_id, event_id)
    ORDER BY lane, begun_ns, event_id
),
reached AS (
    SELECT *, lane::HUGEINT << 64 AS origin, max(origin + to_ns) OVER (ROWS UNBOUNDED PRECEDING) AS furthest FROM sorted
)
SELECT *
FROM (SELECT trace_id, device, bucket, event_id, greatest(begun_ns, lag(furthest) OVER () - origin)::BIGINT AS from_ns, to_ns FROM reached)
WHERE from_ns < to_ns;

-- In a lane of intervals that do not overlap, each start notes its interval's number and each end notes 0. So the lane's
-- last note says which interval is open, provided that an end sorts before a start at the same instant.
--
-- Buckets, steps and the GPU window are such lanes. Each is back at 0 when a device's points end, so one pass over sorted
-- points serves all devices.
CREATE TABLE _segments AS
WITH lanes AS (
    SELECT trace_id, device, bucket AS lane, event_id + 1 AS number, from_ns, to_ns FROM _held
    UNION ALL SELECT trace_id, device, _coded_lane('step'), step + 1, start_ns, end_ns FROM _steps WHERE start_ns < end_ns
    UNION ALL SELECT trace_id, device, _coded_lane('window'), 1, start_ns, end_ns FROM _gpu_windows WHERE start_ns < end_ns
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
