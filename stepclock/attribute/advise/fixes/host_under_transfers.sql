-- The pauses of host.sql on a pipeline's stage that has posted its receive. Its GPU shows comm in them, not idle time.
WITH pauses AS (
    SELECT trace_id, max(start_ns + dur_ns) OVER so_far AS from_ns, lead(start_ns) OVER so_far AS to_ns
    FROM _events
    SEMI JOIN (SELECT trace_id, tid FROM _sampled_kernels SEMI JOIN _early_transfers USING (trace_id)) USING (trace_id, tid)
    WHERE kind = 'call'
    WINDOW so_far AS (PARTITION BY trace_id ORDER BY start_ns, event_id)
    QUALIFY to_ns - from_ns >= 1_000_000
),
transfers AS (
    SELECT trace_id, weight, s.start_ns, s.dur_ns
    FROM _segments AS s
    JOIN _sampled_work AS w USING (trace_id, event_id)
    WHERE w.category IN ('send_recv', 'send', 'recv') AND rank NOT IN (SELECT rank FROM _own_times WHERE is_straggler)
)
SELECT
    o.trace_id, o.weight, from_ns AS host_start_ns, to_ns - from_ns AS host_ns, 0 AS kept, to_ns - from_ns AS time_ns,
    coalesce('code before ' || model_op, 'code outside any op') AS place, (FROM _has_stacks) AS detail
FROM _overlaps('transfers', 'pauses') AS o
ASOF LEFT JOIN _sampled_kernels AS k ON k.trace_id = o.trace_id AND k.launch_ns >= to_ns
WHERE to_ns - from_ns >= 1_000_000 AND NOT EXISTS (  -- a stall has a fix of its own
    FROM _sampled_stalls AS s WHERE s.trace_id = o.trace_id AND s.host_start_ns < to_ns AND s.host_start_ns + s.host_ns > from_ns
)
