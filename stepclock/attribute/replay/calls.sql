-- The runtime calls in which the host can wait for the GPU, those that make one stream wait for another, and those that
-- record an event.
WITH spans AS (
    SELECT unnest($traces) AS trace_id, unnest($since) AS since_ns, unnest($until) AS until_ns
),
runtime_calls AS (
    SELECT trace_id, event_id, tid, start_ns, least(start_ns + coalesce(dur_ns, 0), until_ns) - start_ns AS dur_ns, name
    FROM _events
    JOIN spans USING (trace_id)
    WHERE kind = 'call' AND trace_id BETWEEN $first AND $last AND start_ns >= since_ns AND start_ns < until_ns
        AND NOT _on_cpu()
),
candidates AS (
    SELECT * FROM runtime_calls LEFT JOIN (FROM _activity_names WHERE kind = 'call') USING (trace_id, name)
),
-- A copy to or from pageable memory holds the host, whatever the call's name says.
pageable AS (
    SELECT DISTINCT trace_id, launch_id AS event_id, true AS is_pageable
    FROM _kernels
    JOIN _classes USING (trace_id, class_id)
    WHERE trace_id BETWEEN $first AND $last AND kind = 'memcpy' AND contains(name, 'Pageable')
),
-- The stream waits inside the op that launches a collective are the collective's own.
collective_ops AS (
    SELECT trace_id, tid, start_ns, start_ns + dur_ns AS op_end_ns
    FROM _events
    SEMI JOIN (
        SELECT trace_id, op_id AS event_id
        FROM _kernels
        WHERE trace_id BETWEEN $first AND $last
            AND bucket = 'comm' AND (op = 'record_param_comms' OR starts_with(op, 'nccl:'))
    ) USING (trace_id, event_id)
    WHERE kind = 'op' AND trace_id BETWEEN $first AND $last
),
timeline AS (
    SELECT *, max(op_end_ns) OVER (PARTITION BY trace_id, tid ORDER BY start_ns) >= start_ns AS in_collective
    FROM (
        SELECT * FROM candidates
        LEFT JOIN pageable USING (trace_id, event_id)
        WHERE blocks OR is_pageable OR activity IN ('stream_wait', 'event_record') OR dur_ns > $slow_ns
        UNION ALL BY NAME
        SELECT * FROM collective_ops
    )
)
SELECT
    trace_id, event_id, start_ns, dur_ns,
    coalesce(blocks OR is_pageable, false) AS is_sync,
    activity IS NOT DISTINCT FROM 'device_sync' AS is_device_sync,
    activity IS NOT DISTINCT FROM 'event_sync' AS is_event_sync,
    activity IS NOT DISTINCT FROM 'event_record' AS is_event_record,
    coalesce(enqueues, false) AS enqueues,
    activity IS NOT DISTINCT FROM 'stream_wait' AS is_stream_wait,
    coalesce(in_collective, false) AS in_collective
FROM timeline
WHERE event_id IS NOT NULL
ORDER BY trace_id, start_ns
