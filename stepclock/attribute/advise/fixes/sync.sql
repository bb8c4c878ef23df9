-- Syncs that read a value, or only wait. The value's copy and the op that asked for it go too.
WITH bulk AS (
    SELECT trace_id, event_id AS last_work_id FROM _sampled_work WHERE _is_bulk_copy(category, dur_ns)
),
-- transformers looks for packed sequences with aten::diff, and then asks whether it found any.
syncs AS (
    SELECT s.*, op = 'aten::is_nonzero' AND s.host_start_ns - d.launch_ns < 1_000_000 AS is_for_packing
    FROM _sampled_syncs AS s
    ASOF LEFT JOIN (SELECT trace_id, launch_ns FROM _sampled_work WHERE model_op = 'aten::diff') AS d
        ON d.trace_id = s.trace_id AND s.host_start_ns >= d.launch_ns
    WHERE NOT (completes_copy AND (s.trace_id, last_work_id) IN (FROM bulk))
),
reads AS (
    SELECT * FROM _sampled_work WHERE (trace_id, event_id) IN (SELECT trace_id, last_work_id FROM syncs WHERE completes_copy)
)
SELECT
    trace_id, weight, event_id AS sync_id, host_start_ns, host_ns, 0 AS kept,
    -- Syncs with no launch between them are one wait.
    if(host_ns = max(host_ns) OVER (PARTITION BY trace_id, last_work_id), host_ns, NULL) AS time_ns,
    if(is_for_packing, 'the check for packed sequences in transformers', coalesce(op, name)) AS place,
    if(completes_copy, source, NULL) AS source, if(is_for_packing, 'packing', name) AS detail
FROM syncs
UNION ALL BY NAME
SELECT trace_id, weight, event_id, 0 AS new_ns, host_start_ns, host_ns, 0 AS kept FROM reads
UNION ALL BY NAME
FROM _unblocked('reads')
