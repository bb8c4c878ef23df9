-- The work on each device's clock, with the call that launched it.

-- A runtime call and the driver call inside it can share a correlation id. The first is the launch.
CREATE VIEW _launches AS
SELECT
    trace_id, correlation,
    arg_min(event_id, start_ns) AS launch_id,
    arg_min(tid, start_ns) AS tid,
    min(start_ns) AS launch_ns
FROM _events
WHERE kind = 'call' AND correlation <> 0
GROUP BY trace_id, correlation;

-- ROCm gives some kernels the id 0, which links nothing. They are paired in order with the launches that have no work,
-- if each of them then follows its launch.
CREATE VIEW _relinked AS
WITH unlinked AS (
    SELECT trace_id, event_id, start_ns, row_number() OVER (PARTITION BY trace_id ORDER BY start_ns, event_id) AS place
    FROM _events
    WHERE kind = 'kernel' AND correlation = 0
),
related AS (
    SELECT trace_id, kind, name, correlation, start_ns FROM _events SEMI JOIN unlinked USING (trace_id)
),
idle_launches AS (
    SELECT trace_id, correlation, min(start_ns) AS launch_ns, row_number() OVER (PARTITION BY trace_id ORDER BY launch_ns) AS place
    FROM related
    SEMI JOIN (SELECT * FROM _activity_names WHERE activity = 'launch') USING (trace_id, kind, name)
    ANTI JOIN (SELECT * FROM related WHERE kind IN ('kernel', 'memcpy', 'memset')) USING (trace_id, correlation)
    GROUP BY trace_id, correlation
)
SELECT trace_id, event_id, correlation
FROM unlinked
LEFT JOIN idle_launches USING (trace_id, place)
QUALIFY bool_and(coalesce(launch_ns <= start_ns, false)) OVER (PARTITION BY trace_id);

-- What stands in for kernels on the host: each outermost ATen op, and each gloo collective.
CREATE VIEW _host_work AS
SELECT trace_id, event_id, tid, name, start_ns, dur_ns
FROM _events
WHERE (kind = 'op' AND starts_with(name, 'aten::')) OR (kind IN ('op', 'annotation') AND starts_with(name, 'gloo:'))
WINDOW earlier AS (
    PARTITION BY trace_id, tid, starts_with(name, 'gloo:') ORDER BY start_ns, dur_ns DESC, event_id
    ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
)
QUALIFY coalesce(start_ns >= max(start_ns + dur_ns) OVER earlier, true);

-- Names run to 2,000 characters, so they travel as hashes. Work queued before profiling began has no launch.
CREATE TEMP TABLE _work AS
WITH linked AS (
    SELECT
        trace_id, event_id, _coded_kind(kind) AS kind, device, stream, hash(name) AS name_hash, start_ns, dur_ns,
        coalesce(r.correlation, nullif(e.correlation, 0)) AS correlation
    FROM _events AS e
    LEFT JOIN _relinked AS r USING (trace_id, event_id)
    WHERE e.kind IN ('kernel', 'memcpy', 'memset') AND NOT _on_cpu()
)
SELECT * FROM linked LEFT JOIN _launches USING (trace_id, correlation)
UNION ALL
SELECT trace_id, event_id, _coded_kind('host'), -1, tid, hash(name), start_ns, dur_ns, start_ns, event_id, tid, start_ns
FROM _host_work
WHERE _on_cpu();

-- From each device's first work to its last.
CREATE TABLE _gpu_windows AS
SELECT trace_id, device, min(start_ns) AS start_ns, max(start_ns + dur_ns) AS end_ns
FROM _work
GROUP BY trace_id, device;

-- The distinct names in a trace.
CREATE TEMP TABLE _names AS
SELECT trace_id, kind, hash(name) AS name_hash, name
FROM (
    SELECT DISTINCT trace_id, kind, name
    FROM _events
    WHERE kind IN ('kernel', 'memcpy', 'memset', 'op', 'annotation', 'frame', 'call') OR cat = 'overhead'
);
