-- Why each device-wide gap is there. A gap with several causes is divided among them.

-- Idle segments with the work that ends their gap. Once that is launched the host is not to blame, so a segment is cut
-- there. Most gaps follow their work's launch and last a microsecond or two: they are left out, and count as
-- launch overhead.
CREATE TEMP TABLE _open_gaps AS
WITH idle AS (
    SELECT trace_id, device, step, in_gpu_window, start_ns, dur_ns, start_ns + dur_ns AS end_ns
    FROM _segments
    WHERE bucket = 'idle'
),
suspect AS (
    SELECT i.*
    FROM idle AS i
    ANTI JOIN _kernels AS k
        ON k.trace_id = i.trace_id AND k.device = i.device AND k.start_ns = i.end_ns
        AND k.launch_ns < i.start_ns AND i.dur_ns < _launch_gap_ns()
),
resumed AS (
    SELECT trace_id, device, start_ns AS end_ns, event_id AS next_id FROM _segments WHERE bucket <> 'idle'
),
ended AS (
    SELECT f.*, next_id, k.tid, k.launch_id, k.launch_ns, k.model_op, k.start_ns AS next_ns
    FROM suspect AS f
    ASOF LEFT JOIN resumed AS r ON r.trace_id = f.trace_id AND r.device = f.device AND r.end_ns >= f.end_ns
    LEFT JOIN _kernels AS k ON k.trace_id = f.trace_id AND k.event_id = next_id
    WHERE f.dur_ns >= _launch_gap_ns() OR NOT coalesce(k.launch_ns < f.start_ns, false)
),
-- From when on the next work was queued. The usual short delay after a launch stays with the rest of its gap.
cut AS (
    SELECT
        g.*,
        CASE
            WHEN next_ns - (e.start_ns + e.dur_ns) >= _launch_gap_ns()
                THEN least(greatest(e.start_ns + e.dur_ns, g.start_ns), end_ns)
            ELSE end_ns
        END AS queued_ns
    FROM ended AS g
    LEFT JOIN (SELECT * FROM _events WHERE kind = 'call') AS e ON e.trace_id = g.trace_id AND e.event_id = g.launch_id
),
parts AS (
    SELECT
        * EXCLUDE (start_ns, dur_ns, queued_ns, next_ns), start_ns AS segment_ns,
        unnest([start_ns, queued_ns]) AS start_ns, unnest([queued_ns - start_ns, end_ns - queued_ns]) AS dur_ns,
        unnest([if(next_id IS NOT NULL AND launch_ns IS NULL, 'unrecorded', 'late'), 'queued']) AS launch
    FROM cut
)
SELECT * FROM parts WHERE dur_ns > 0;

-- The stalls as one lane: where they overlap, the first cause in this order wins. The sweep is that of `_segments`.
CREATE VIEW _stall_lane AS
WITH points AS (
    SELECT trace_id, cause, unnest([from_ns, to_ns]) AS at_ns, unnest([event_id + 1, 0]) AS note
    FROM _stalls
),
swept AS (
    SELECT
        trace_id, at_ns AS from_ns, lead(at_ns) OVER so_far AS to_ns,
        coalesce(
            nullif(last_value(if(cause = 'gc', note, NULL) IGNORE NULLS) OVER so_far, 0),
            nullif(last_value(if(cause = 'profiler', note, NULL) IGNORE NULLS) OVER so_far, 0),
            nullif(last_value(if(cause = 'compile', note, NULL) IGNORE NULLS) OVER so_far, 0),
            nullif(last_value(if(cause = 'data_loading', note, NULL) IGNORE NULLS) OVER so_far, 0),
            nullif(last_value(if(cause = 'allocator', note, NULL) IGNORE NULLS) OVER so_far, 0),
            nullif(last_value(if(cause = 'unknown', note, NULL) IGNORE NULLS) OVER so_far, 0),
            nullif(last_value(if(cause = 'sync', note, NULL) IGNORE NULLS) OVER so_far, 0)
        ) - 1 AS event_id
    FROM points
    WINDOW so_far AS (PARTITION BY trace_id ORDER BY at_ns, note, cause ROWS UNBOUNDED PRECEDING)
)
SELECT trace_id, s.from_ns, s.to_ns, cause, name
FROM swept AS s
JOIN _stalls USING (trace_id, event_id)
WHERE s.to_ns > s.from_ns;

-- Each open gap that is long or that a stall touches: as the parts that stalls cover, and the parts between those,
-- which have no cause yet.
CREATE TEMP TABLE _gap_parts AS
WITH starved AS (
    SELECT trace_id, device, start_ns, dur_ns FROM _open_gaps WHERE launch <> 'queued'
),
covered AS (
    SELECT trace_id, device, start_ns, cause, name, from_ns, to_ns FROM _overlaps('starved', '_stall_lane')
),
telling AS (
    SELECT trace_id, device, next_id
    FROM _open_gaps
    LEFT JOIN (SELECT DISTINCT trace_id, device, start_ns, true AS is_covered FROM covered) USING (trace_id, device, start_ns)
    GROUP BY ALL
    HAVING sum(dur_ns) >= _launch_gap_ns() OR bool_or(is_covered)
),
gaps AS (
    FROM _open_gaps AS g
    SEMI JOIN telling AS t ON t.trace_id = g.trace_id AND t.device = g.device AND t.next_id IS NOT DISTINCT FROM g.next_id
),
uncovered AS (
    SELECT
        trace_id, device, start_ns,
        lag(to_ns, 1, start_ns) OVER (PARTITION BY trace_id, device, start_ns ORDER BY from_ns) AS after_ns, from_ns
    FROM (
        SELECT trace_id, device, start_ns, from_ns, to_ns FROM covered
        UNION ALL
        SELECT trace_id, device, start_ns, start_ns + dur_ns, NULL FROM gaps
    )
),
parts AS (
    SELECT g.* EXCLUDE (start_ns, dur_ns, end_ns), cause, name, from_ns AS start_ns, to_ns - from_ns AS dur_ns
    FROM (
        SELECT * FROM covered
        UNION ALL
        SELECT trace_id, device, start_ns, NULL, NULL, after_ns, from_ns FROM uncovered WHERE from_ns > after_ns
    )
    JOIN gaps AS g USING (trace_id, device, start_ns)
),
lengths AS (
    SELECT trace_id, device, next_id, launch, sum(if(cause IS NULL, dur_ns, 0)) >= _launch_gap_ns() AS is_long
    FROM parts
    GROUP BY ALL
)
SELECT p.*, is_long
FROM parts AS p
JOIN lengths AS l
    ON l.trace_id = p.trace_id AND l.device = p.device AND l.next_id IS NOT DISTINCT FROM p.next_id AND l.launch = p.launch;

-- What the launching thread was inside of for most of a long part. A span that covers over half of it holds its middle.
CREATE VIEW _gap_places AS
WITH long_parts AS (
    SELECT
        trace_id, device, tid AS launch_tid, launch_id, start_ns AS from_ns, start_ns + dur_ns AS to_ns,
        start_ns + dur_ns // 2 AS at_ns
    FROM _gap_parts
    WHERE cause IS NULL AND is_long
),
spans AS (
    SELECT trace_id, event_id, kind, tid, name, start_ns, dur_ns
    FROM _events
    SEMI JOIN _feeding_threads USING (trace_id, tid)
    WHERE kind IN ('op', 'annotation', 'frame', 'call') AND dur_ns >= _launch_gap_ns() // 4
        AND name NOT IN (FROM _profiler_step_names) AND _is_near_instants(start_ns, dur_ns, 'long_parts')
),
around AS (
    SELECT
        trace_id, device, from_ns, name, kind, event_id = launch_id AS is_launch,
        (tid IS DISTINCT FROM launch_tid, _size(dur_ns, event_id)) AS distance
    FROM _instants_in_spans('long_parts', 'spans')
    WHERE least(start_ns + dur_ns, to_ns) - greatest(start_ns, from_ns) > (to_ns - from_ns) // 2
)
SELECT
    trace_id, device, from_ns AS start_ns, coalesce(bool_or(is_launch), false) AS in_launch,
    arg_min(name, distance) AS innermost,
    innermost || CASE
        WHEN starts_with(innermost, '<built-in') OR arg_min(kind, distance) = 'call' THEN coalesce(
            ' in ' || arg_min(name, if(kind = 'call' OR starts_with(name, '<built-in'), NULL, distance)), ''
        )
        ELSE ''
    END AS place
FROM around
GROUP BY trace_id, device, from_ns;

-- All idle time that has evidence. What this leaves of the idle segments is launch overhead.
CREATE TABLE _idle_parts AS
WITH judged AS (
    SELECT
        trace_id, device, step, in_gpu_window, segment_ns, start_ns, dur_ns, next_id,
        CASE
            WHEN cause IS NOT NULL THEN {cause: cause, evidence: name}
            WHEN NOT is_long THEN {cause: 'launch', evidence: NULL}
            WHEN in_launch THEN {cause: 'launch', evidence: place}
            WHEN launch = 'queued' THEN {cause: 'unknown', evidence: 'the next work was already queued'}
            WHEN launch = 'unrecorded' THEN {cause: 'unknown', evidence: 'the next work has no launch in the trace'}
            ELSE {cause: 'host', evidence: coalesce(place, 'code before ' || model_op, 'code outside any op')}
        END AS found,
        place IS NULL AS is_unplaced
    FROM _gap_parts
    LEFT JOIN _gap_places USING (trace_id, device, start_ns)
)
SELECT
    * EXCLUDE (found, is_unplaced), found.cause, regexp_replace(found.evidence, ' object at 0x\w+', '', 'g') AS evidence,
    found.cause = 'host' AND is_unplaced AS is_outside_ops
FROM judged
WHERE found.evidence IS NOT NULL;
